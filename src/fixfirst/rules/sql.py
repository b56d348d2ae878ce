"""SQL on one row, parsed into a tree of three kinds of node.

The text never reaches a SQL engine. What this module cannot translate is refused, so a rule has no way to name a
file, another table, another row or the clock.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import accumulate

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token

from fixfirst.errors import RuleError
from fixfirst.rules.functions import FUNCTIONS, SIGNATURES, Value

MAX_DEPTH = 30
MAX_TERMS = 1_000
MAX_CHARACTERS = 100_000


@dataclass(frozen=True)
class Name:
    column: str


@dataclass(frozen=True)
class Constant:
    value: Value


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Node, ...]

    @cached_property
    def terms(self) -> int:
        counted = self.arguments[:1] if self.function == "in" else self.arguments  # a list is one look-up
        return 1 + sum(argument.terms if isinstance(argument, Call) else 1 for argument in counted)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for argument in self.arguments for name in columns_in(argument)))


type Node = Name | Constant | Call

_CHAINS = {exp.And: "and", exp.Or: "or", exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.DPipe: "||"}
_BINARY = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "is",
    exp.NullSafeNEQ: "is not",
    exp.Is: "is",
    exp.Div: "/",
    exp.Mod: "%",
    exp.Like: "like",
    exp.ILike: "ilike",
}
_NESTING = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_SYNTAX = frozenset(
    {"AND", "OR", "NOT", "IN", "IS", "BETWEEN", "LIKE", "ILIKE", "NULL", "TRUE", "FALSE", "DISTINCT", "FROM", "AS"}
    | {"CASE", "WHEN", "THEN", "ELSE", "END", "SELECT", "OVER", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"}
)
_SPECIAL_CALLS = ("CAST", "TRY_CAST", "EXTRACT")
_AS_TYPED = "typed "  # before a function's name, so that sqlglot does not know it and rewrite it for a dialect
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep; split it into several rules"


def identifier(name: str) -> str:
    """A column's name, quoted for use in an expression."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: Value | float) -> str:
    """A value, written for use in an expression."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value).removesuffix(".0")


def columns_in(node: Node) -> list[str]:
    return node.columns if isinstance(node, Call) else [node.column] if isinstance(node, Name) else []


def walk(node: Node) -> Iterator[Node]:
    yield node
    for argument in node.arguments if isinstance(node, Call) else ():
        yield from walk(argument)


@lru_cache(maxsize=1024)
def parse(text: str) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise RuleError(f"it is longer than {MAX_CHARACTERS:,} characters; put long lists in a [[vocabulary]]")
    text = f",{text}"  # at the very start, a word such as `show` would be a command that swallows the rest
    try:
        trees = Parser().parse(_tokens(text), text)
    except RecursionError:
        raise RuleError(_TOO_DEEP) from None
    except ParseError as error:
        place = f" near `{error.errors[0]['highlight']}`" if error.errors else ""
        raise RuleError(f"it is not valid SQL{place}") from None
    except SqlglotError:
        raise RuleError("it is not valid SQL; is a quote left open?") from None
    if len(trees) != 1 or trees[0] is None:
        raise RuleError("it must be one SQL expression")
    node = _node(trees[0], 0)
    if isinstance(node, Call) and node.terms > MAX_TERMS:
        raise RuleError(f"it has more than {MAX_TERMS:,} terms; split it, or use a [[map]]")
    return node


def renamed(text: str, names: Mapping[str, str]) -> str:
    """The expression with other names for some of its columns."""
    tokens = _tokens(text := f",{text}")
    for token, after in reversed(list(zip(tokens, [*tokens[1:], None], strict=True))):
        called = after is not None and after.token_type == TokenType.L_PAREN
        if token.text in names and token.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and not called:
            text = text[: token.start] + identifier(names[token.text]) + text[token.end + 1 :]
    return text[1:]


def _tokens(text: str) -> list[Token]:
    """The tokens after the first, with each word that is no part of an expression's syntax marked as a plain name.

    So a column may be called `comment` or `group`, and the parser never tries a statement or a type, whose
    backtracking doubles its time at each level of date(date(...)).
    """
    tokens = sqlglot.tokenize(text)[1:]
    if max(accumulate(_NESTING.get(token.token_type, 0) for token in tokens), default=0) > MAX_DEPTH:
        raise RuleError(_TOO_DEEP)
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        kind, word = token.token_type, token.text.upper()
        if kind in (TokenType.L_BRACKET, TokenType.L_BRACE):
            raise RuleError(f'`{word}` is not allowed; a list goes in (round brackets), and a name in "double quotes"')
        cast = before is not None and before.token_type in (TokenType.ALIAS, TokenType.DCOLON)
        typed = kind in Parser.TYPE_TOKENS and after is not None and after.token_type == TokenType.STRING
        escape = word == "ESCAPE" and before is not None and before.token_type == TokenType.STRING
        if (
            kind == TokenType.INTERVAL
            and after is not None
            and after.token_type in (TokenType.STRING, TokenType.NUMBER)
        ):
            raise RuleError("INTERVAL is not allowed; dates count in days, as in `day + 30` and `end - start <= 0.5`")
        if word.isidentifier() and kind not in _QUOTED and word not in _SYNTAX and not (cast or typed or escape):
            token.token_type = TokenType.VAR
        called = after is not None and after.token_type == TokenType.L_PAREN
        if called and token.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and word not in _SPECIAL_CALLS:
            token.text = _AS_TYPED + token.text
    return tokens


def _node(tree: exp.Expr, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise RuleError(_TOO_DEEP)
    if isinstance(tree, exp.Paren):
        return _node(tree.this, depth + 1)
    if (leaf := _leaf(tree)) is not None:
        return leaf
    function, operands = _operation(tree)
    arguments = tuple(_node(operand, depth + 1) for operand in operands)
    if function == "negative" and isinstance(arguments[0], Constant) and isinstance(arguments[0].value, Decimal):
        return Constant(arguments[0].value.copy_negate())
    call = _spelled_out(function, arguments)
    negated = (tree.this if isinstance(tree, exp.Escape) else tree).args.get("negate")
    return Call("not", (call,)) if negated else call


def _leaf(tree: exp.Expr) -> Node | None:
    match tree:
        case exp.Column() if not tree.table and isinstance(tree.this, exp.Identifier):
            return Name(tree.name)
        case exp.Literal() if tree.is_string:
            return Constant(tree.name)
        case exp.Literal():
            try:
                number = float(tree.name)
            except ValueError:
                number = math.nan
            if not math.isfinite(number):
                raise RuleError(f"`{tree.name}` is not a number")
            return Constant(Decimal(tree.name) if number else Decimal(0))
        case exp.Boolean():
            return Constant(tree.this)
        case exp.Null():
            return Constant(None)
    return None


def _operation(tree: exp.Expr) -> tuple[str, list[exp.Expr]]:
    """The function that a piece of syntax stands for, and its operands."""
    kind = type(tree)
    if kind in _CHAINS:  # a OR b OR c is long, not deep
        operands = []
        while type(tree) is kind:
            operands.append(tree.expression)
            tree = tree.this
        return _CHAINS[kind], [tree, *reversed(operands)]
    if kind in _BINARY:
        return _BINARY[kind], [tree.this, tree.expression]
    match tree:
        case exp.Not():
            return "not", [tree.this]
        case exp.Neg():
            return "negative", [tree.this]
        case exp.Between() if not tree.args.get("symmetric"):
            return "between", [tree.this, tree.args["low"], tree.args["high"]]
        case exp.In() if tree.expressions:
            return "in", [tree.this, *tree.expressions]
        case exp.If():
            return "case", [tree.this, tree.args["true"], tree.args.get("false") or exp.Null()]
        case exp.Case():
            arms = [part for arm in tree.args["ifs"] for part in (arm.this, arm.args["true"])]
            arms.append(tree.args.get("default") or exp.Null())
            return ("case of", [tree.this, *arms]) if tree.this else ("case", arms)
        case exp.Escape() if isinstance(tree.this, exp.Like | exp.ILike):
            return _BINARY[type(tree.this)], [tree.this.this, tree.this.expression, tree.expression]
        case exp.Cast() if tree.to.this == exp.DataType.Type.DECIMAL and tree.to.expressions:
            return "decimal", [tree.this, *(size.this for size in tree.to.expressions)]
        case exp.Cast():
            return _conversion(tree.to), [tree.this]
        case exp.Extract():
            return _function(tree.name), [tree.expression]
        case exp.Anonymous():
            return _function(tree.name), tree.expressions
        case exp.Alias():
            raise RuleError(f'`{tree.alias}` is left over; a name with a space in it needs quotes, "like this"')
        case exp.Column():
            raise RuleError(f'`{tree.sql()}` names another table; a name with a dot in it needs quotes, "like.this"')
    raise RuleError(
        f"`{re.sub(f'(?i){_AS_TYPED}', '', tree.sql())[:60]}` is not allowed; a rule reads the cells of one row, with "
        "no subquery, aggregate or clock"
    )


def _conversion(to: exp.DataType) -> str:
    for function, types in (
        ("integer", exp.DataType.INTEGER_TYPES),
        ("number", exp.DataType.REAL_TYPES),
        ("text", exp.DataType.TEXT_TYPES),
        ("date", {exp.DataType.Type.DATE}),
        ("timestamp", {exp.DataType.Type.TIMESTAMP, exp.DataType.Type.TIMESTAMPTZ, exp.DataType.Type.DATETIME}),
    ):
        if to.this in types:
            return function
    raise RuleError(f"a value cannot be cast to {to.sql()}; use INTEGER, DECIMAL, DOUBLE, TEXT, DATE or TIMESTAMP")


def _function(name: str) -> str:
    name = name.removeprefix(_AS_TYPED).lower()
    if name in FUNCTIONS or name in ("nullif", "if"):
        return name
    close = get_close_matches(name, FUNCTIONS, n=1, cutoff=0.7)
    hint = f"did you mean {close[0]}?" if close else "a rule reads one row, with no aggregate, file or clock"
    raise RuleError(f"there is no function `{name}`; {hint}")


def _spelled_out(function: str, arguments: tuple[Node, ...]) -> Call:
    """Shorthands that use an operand twice are written in full, so that the limit on terms counts their real size."""
    if function == "nullif":
        if len(arguments) != 2:
            raise RuleError("`nullif` takes 2 arguments")
        return Call("case", (Call("=", arguments), Constant(None), arguments[0]))
    if function == "if":
        if len(arguments) not in (2, 3):
            raise RuleError("`if` takes 2 to 3 arguments")
        return Call("case", (*arguments, Constant(None))[:3])
    if function == "case of":
        subject, *arms, default = arguments
        tested = (Call("=", (subject, arm)) if at % 2 == 0 else arm for at, arm in enumerate(arms))
        return Call("case", (*tested, default))
    if function == "in" and not all(isinstance(item, Constant) and item.value is not None for item in arguments[1:]):
        return Call("or", tuple(Call("=", (arguments[0], item)) for item in arguments[1:]))
    signature = SIGNATURES.get(function)
    if signature and not signature.accepts(len(arguments)):
        raise RuleError(f"`{function}` takes {signature.arity()}, not {len(arguments)}")
    return Call(function, arguments)
