"""R's operators, in the Python that formulaic evaluates."""

import ast
import re
from functools import reduce

# Python's & and | bind before a comparison. Its `and` and `or` bind after, as R's & and | do.
IN_CALLS = {"&": " and ", "|": " or ", "!": " not ", "%in%": " in ", "%%": "%", "%/%": "//"}
TOKEN = re.compile(
    r""""[^"]*"|'[^']*'|(?<![\w.])\d+L\b|\w\(|%in%|%/?%|!=|.""",
    re.DOTALL,
)


def in_python(text: str) -> str:
    """Terms whose calls Python can parse. Between terms, `b %in% a` is their interaction."""
    pieces, computing = [], [False]
    for token in TOKEN.findall(text):
        if token[-1] in "({":
            computing.append(computing[-1] or token != "(")
        elif token in ")}" and len(computing) > 1:
            computing.pop()
        elif computing[-1]:
            token = IN_CALLS.get(token, token.removesuffix("L") if token[0].isdigit() else token)
        elif token == "%in%":
            token = ":"
        pieces.append(token)
    return "".join(pieces)


def row_by_row(code: str) -> str:
    """`code` with its `and`, `or`, `not` and `in` applied to each row, and truths added as 1."""
    return ast.unparse(_RowByRow().visit(ast.parse(code.strip(), mode="eval")))


class _RowByRow(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        name = "logical_and" if isinstance(node.op, ast.And) else "logical_or"
        return reduce(lambda a, b: _numpy(name, a, b), map(self.visit, node.values))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub):
            node.left = ast.Call(ast.Name("_counted"), [node.left], [])
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _numpy("logical_not", self.visit(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.In):
            return _numpy("isin", self.visit(node.left), self.visit(node.comparators[0]))
        return self.generic_visit(node)


def _numpy(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name("np"), function), list(arguments), [])
