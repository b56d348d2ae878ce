"""`ask`: a language model as a reviewer."""

from dataclasses import asdict

from fixfirst.cli.arguments import Args, Commands, given, open_work, whole_number
from fixfirst.cli.terminal import complain, hint, say, say_json, say_paragraph, working
from fixfirst.cli.wording import counted

_SETTINGS = ("price_in", "price_out", "by", "examples", "rows_per_call", "parallel", "max_tokens", "timeout")


def register(commands: Commands) -> None:
    parser = commands.add_on_work("ask", ask)
    add = parser.add_argument
    add("--url", required=True, help="the server, such as https://api.openai.com/v1 or http://127.0.0.1:8080/v1")
    add("--model", required=True, metavar="NAME", help="the model's name on that server")
    add("--column", action="append", required=True, metavar="COLUMN", help="a column to judge; repeatable")
    add("--context", action="append", default=[], metavar="COLUMN", help="another column to send; repeatable")
    add("--instructions", required=True, metavar="TEXT", help="what the columns mean, and what counts as right")
    add("--by", metavar="NAME", help="the reviewer's name (default: the model's)")
    add("--trusted", action="store_true", help="count the replies as checked answers, not as opinions")
    add("--dry-run", action="store_true", help="print the messages of one call, and send nothing")
    add = parser.add_argument_group("caps (one is needed; both count earlier runs too)").add_argument
    add("--rows", type=whole_number(0), metavar="N", help="the most rows to ask about")
    add("--dollars", type=float, metavar="D", help="the most to spend; needs the two prices")
    add("--price-in", type=float, metavar="D", help="dollars for a million tokens sent")
    add("--price-out", type=float, metavar="D", help="dollars for a million tokens received")
    add = parser.add_argument_group("calls").add_argument
    add("--examples", type=whole_number(0), metavar="N", help="people's answers to show (default: 8)")
    add("--rows-per-call", type=whole_number(1, 100), metavar="N", help="default: 10")
    add("--parallel", type=whole_number(1, 256), metavar="N", help="calls at a time (default: 4)")
    add("--max-tokens", type=whole_number(1), metavar="N", help="of one reply, with any reasoning (default: 4000)")
    add("--timeout", type=float, metavar="SECONDS", help="for one reply (default: 300)")
    add("--again", action="store_true", help="ask again, and pay again, for the rows that got no usable reply")


def ask(args: Args) -> None:
    """Let a language model give its opinion on many rows.

    It needs `pip install 'fixfirst[llm]'`, and the key, if any, in FIXFIRST_LLM_KEY.
    Only the named columns are sent. Run it again to go on: no row is paid for twice.

        fixfirst ask work --url http://127.0.0.1:8080/v1 --model local --rows 2000 \\
            --column topic --context text --instructions "topic is what the text is about."
    """
    from fixfirst.llm import LanguageModel

    settings = given(args, *_SETTINGS) | {"context": args.context, "trusted": args.trusted}
    model, loop = LanguageModel(args.model, args.url, args.column, args.instructions, **settings), open_work(args)
    if args.dry_run:
        say_json(model.preview(loop))
        return
    with working("Asking") as update:
        outcome = model.review(
            loop,
            rows=args.rows,
            dollars=args.dollars,
            again=args.again,
            announce=lambda notice: complain("note", notice),
            progress=lambda rows: update(f"Asked about {counted(rows, 'row')}"),
        )
    if args.json:
        say_json(asdict(outcome))
        return
    cost = f", for ${outcome.dollars:,.4f}" if outcome.dollars else ""
    say_paragraph(f"{model.name} has replied on {counted(outcome.answered, 'row')}{cost}. {outcome.reason}")
    for trouble, rows in outcome.troubles.items():
        say(f"  {counted(rows, 'row')}: {trouble}")
    if outcome.unanswered:
        say_paragraph(f"No usable reply came for {counted(outcome.unanswered, 'row')}. --again pays for another try.")
    if not args.trusted:
        hint("Opinions change nothing until a person has checked some rows", "review", args.dir)
