"""Branch coverage of the report's Jinja template, in which a misspelt name fails only when it is rendered."""

from jinja2 import nodes

from connembed.planning.jobs.report import TEMPLATE_PATH
from connembed.report.html.page import create_environment

_rendered_branches = set()


def record_branch(branch, value=None):
    _rendered_branches.add(branch)
    return value


def instrument_template():
    """Return the template's AST with a call of `record_branch` in each branch, and the set of branches."""
    environment, branches = create_environment(), set()
    template = environment.parse(TEMPLATE_PATH.read_text(encoding="utf-8"))

    def build_call(node, field, *values):
        branch = f"line {node.lineno}: {type(node).__name__}.{field} ({len(branches)})"
        branches.add(branch)
        function = nodes.ImportedName(f"{__name__}.record_branch")
        return nodes.Call(function, [nodes.Const(branch), *values], [], None, None)

    for node in list(template.find_all((nodes.If, nodes.For, nodes.Macro, nodes.CallBlock, nodes.CondExpr))):
        for field in ("body", "else_"):
            if statements := getattr(node, field, None):
                statements.insert(0, nodes.ExprStmt(build_call(node, field)))
        for field in ("expr1", "expr2"):
            if expression := getattr(node, field, None):
                setattr(node, field, build_call(node, field, expression))
    return template.set_lineno(1).set_environment(environment), branches


def list_unrendered_branches():
    return sorted(instrument_template()[1] - _rendered_branches)
