"""Time against a post's length, on adversarial posts too, and the cost of markup and of the checks."""

from random import Random

import pyarrow as pa

import qe_core
from tests.benchmarks.scoring import count_tokens
from tests.benchmarks.timing import (
    PAIR,
    make_sentence_pairs,
    measure_baseline,
    measure_cpu_time,
    parse_arguments,
    print_header,
    print_row,
)

LENGTHS = (25_000, 200_000)  # characters a side
# Each is repeated to fill a post; {} counts up. The target has another number, so no check can stop early.
SHAPES = {
    "unclosed HTML": "<b>word <a href='x{}' ",
    "unclosed code": "<code>[code]word {} ",
    "unclosed BBCode": "[quote=a{}][b]word [/i][url=",
    "unclosed Markdown": "*a [b{}](`` _c **",
    "opening marks": "<[(&",
    "nested HTML": "<div><blockquote>",
    "nested Markdown": "> ",
    "nested lists": "- 1. ",
    "one word": "abcdefghij",
    "one number": "1234567890",
    "dotted digits": "1.2,",
    "spaces": " ",
    "line ends": "\n",
    "log": "2025-01-01 10:00:00 ERROR {} failed\n",
    "commands": "sudo run {}\nand then\n",
    "numbers": "{} and ",
    "number words": "two hundred {} ",
    "links": "https://example.org/{} ",
    "code spans": "`a{}` b ",
    "table": "|a|b{}|\n|-|-|\n",
    "entities": "&amp;'&#{};",
    "short sentences": "It is not {}. ",
    "no spaces": "设置不{}。",
    "copied runs": "x{} the one of the things that it is ",
}
MARKUPS = {
    "plain paragraphs": ("{}", "{}", "{}", "{}", "\n\n"),
    "Markdown": ("{}", "**{}**", "[{}](https://example.org/t/{})", "`run --id {}`", "\n\n"),
    "HTML": (
        "<p>{}</p>",
        "<strong>{}</strong>",
        '<a href="https://example.org/t/{1}">{0}</a>',
        "<code>run --id {}</code>",
        "\n",
    ),
    "BBCode": (
        "{}",
        "[b]{}[/b]",
        "[url=https://example.org/t/{1}]{0}[/url]",
        "[code]run --id {}[/code]",
        "\n\n",
    ),
}


def repeat_to_length(shape, size, first):
    parts, length = [], 0
    while length < size:
        parts.append(shape.replace("{}", str(first + len(parts))))
        length += len(parts[-1])
    return "".join(parts)[:size]


def make_plain_post(pairs, size):
    sources, targets = (pairs[side].to_pylist() for side in ("source", "target"))
    count = next(count for count in range(1, len(targets)) if sum(map(len, targets[:count])) > size)
    return " ".join(sources[:count]), " ".join(targets[:count])


def make_marked_up_posts(pairs, markup):
    """Posts of three sentences in two paragraphs, with one bold word, one link and one piece of code."""
    paragraph, bold, link, code, separator = markup
    rng, columns = Random(0), {"source": [], "target": []}
    numbers = [rng.randrange(10**6) for _ in range(len(pairs))]
    for side, posts in columns.items():
        texts = pairs[side].to_pylist()
        for index in range(0, len(texts) - 2, 3):
            (name, first), (other, second) = (text.split(":", 1) for text in texts[index : index + 2])
            opening = f"{bold.format(name)}:{first} {link.format(other, numbers[index])}:{second}"
            closing = f"{texts[index + 2]} {code.format(numbers[index])}"
            posts.append(paragraph.format(opening) + separator + paragraph.format(closing))
    return pa.table(columns)


def measure_scoring_time(scorer, table):
    return min(measure_cpu_time(lambda: scorer.score(table)) for _ in range(3))


def benchmark_growth(scorer, pairs, lengths):
    print_header("Post", *(f"ms at {size:,} characters" for size in lengths), "Growth (linear is 8)")
    posts = {"prose": [make_plain_post(pairs, size) for size in lengths]}
    for name, shape in SHAPES.items():
        posts[name] = [
            (repeat_to_length(shape, size, 0), "y " + repeat_to_length(shape, size, 10**5))
            for size in lengths
        ]
    for name, sizes in posts.items():
        short, long = (
            measure_scoring_time(scorer, pa.table({"source": [s], "target": [t]})) for s, t in sizes
        )
        print_row(name, f"{1000 * short:.0f}", f"{1000 * long:.0f}", f"{long / short:.1f}")
    oversized = pa.table({"source": ["<b>a " * 10**6], "target": ["a"]})
    flag = scorer.score(oversized)["qe_flags"][0][0]
    print(f"\nA post of 5 MB is {flag} in {1000 * measure_scoring_time(scorer, oversized):.0f} ms.")


def benchmark_markup(scorer, pairs):
    print_header("Posts", "Y", "Of which text", "Checks", "Time a token, against sentences")
    tables = {"plain sentences": pairs} | {
        name: make_marked_up_posts(pairs, markup) for name, markup in MARKUPS.items()
    }
    sentence_cost = None
    for name, table in tables.items():
        baseline, total = measure_baseline(table), measure_scoring_time(scorer, table)
        stages = scorer.score_with_statistics(table).stage_seconds
        text, checks = (
            total * stages[stage] / sum(stages.values()) / baseline for stage in ("text", "checks")
        )
        cost = total / count_tokens(table)
        sentence_cost = sentence_cost or cost
        print_row(
            name, f"{total / baseline:.1f}", f"{text:.1f}", f"{checks:.1f}", f"{cost / sentence_cost:.2f}"
        )


def main():
    options = parse_arguments(__doc__)
    scorer, pairs = (
        qe_core.load("starter", pair=PAIR),
        make_sentence_pairs(options.data, max(options.rows // 5, 3000)),
    )
    scorer.score(pairs[:100])
    benchmark_growth(scorer, pairs[:3000], (250, 2000) if options.tiny else LENGTHS)
    benchmark_markup(scorer, pairs)


if __name__ == "__main__":
    main()
