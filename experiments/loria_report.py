"""The numbers of LORIA's WMT13 paper, and how ours are laid out beside them."""

from matplotlib.figure import Figure

PREFACE = """\
Ours come first and the paper's are in brackets. MAE is in points of HTER, on the 422 dev sentences.
WMT13's test set is not available, so its column has the paper's numbers alone.
Our resources come from about 300,000 pairs, much of them software manuals and short sentences. The paper's
come from all of Europarl and News Commentary, on which the translating system was trained too. The row of
official columns has the features that the organisers computed from that corpus, with our learner: its
distance from our own 17 is what the corpus and the feature code cost.
How far tuning lowers the MAE that it is tuned on depends on C and epsilon, which the paper does not give.
Our C is chosen on the training rows. It is small, which probably is why our tuning moves less.
The paper's 49 features are our reading of its list, and it tuned no C: either may be why ours do better."""

RANGES = {
    "first": {
        "syst": (0, 1, 0.317, 0.169),
        "post": (-0.147, 0.708, 0.315, 0.083),
        "ref": (-11.314, 0.746, 0.329, 0.081),
    },
    "tuned": {"post": (-0.811, 1.322, 0.407, 0.235), "ref": (-10.485, 1.320, 0.409, 0.242)},
}
OUTLIERS = {
    "first": {"syst": (0, "-", 0, "-"), "post": (2, -0.123, 0, "-"), "ref": (4, -3.023, 26, 1.126)},
    "tuned": {"post": (318, -0.164, 29, 1.118), "ref": (282, -0.205, 28, 1.123)},
}


def format_table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([f"{title}\n", *("| " + " | ".join(line) + " |" for line in lines)])


def format_paper_tables(maes, first, tuned):
    def format_with_paper(key, paper):
        return f"{maes[key]:.2f} ({paper})"

    yield format_table(
        "Table 1. Without added rows",
        ("Features", "Dev"),
        [
            ("Baseline", format_with_paper("baseline", 13.46)),
            ("Baseline, official columns", format_with_paper("official", 13.46)),
            ("LORIA", format_with_paper("loria", 14.04)),
            ("Baseline + LORIA", format_with_paper("both", 13.88)),
        ],
    )
    yield _format_ranges("Table 2. Scores before tuning", first, RANGES["first"])
    yield _format_outliers("Table 3. Scores outside [0, 1] before tuning", first, OUTLIERS["first"])
    yield format_table(
        "Table 4. With added rows",
        ("System", "Dev", "Dev rows held out from the search", "Test"),
        [
            ("Baseline", format_with_paper("baseline", 13.46), "", "(14.81)"),
            ("Baseline + LORIA", format_with_paper("both", 13.88), "", ""),
            ("+ post-edits + references", format_with_paper("added", 13.78), "", ""),
            (
                "+ tuning",
                f"{format_with_paper('tuned', 12.05)}, tuned on",
                f"{maes['tuned, held out']:.2f}",
                "(14.79)",
            ),
            (
                "+ clipping",
                f"{format_with_paper('clipped', 12.18)}, tuned on",
                f"{maes['clipped, held out']:.2f}",
                "(14.83)",
            ),
        ],
    )
    yield _format_ranges("Table 5. Scores after tuning", tuned, RANGES["tuned"])
    yield _format_outliers("Table 6. Scores outside [0, 1] after tuning", tuned, OUTLIERS["tuned"])


def plot_curves(curves, path):
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, values), style in zip(curves.items(), ("k-", "C0--", "C3-"), strict=True):
        axes.plot(values, style, label=f"{name} ({values[-1]:.2f})")
    axes.set(xlabel="Iteration", ylabel="MAE on dev (points of HTER)", xlim=(0, len(values)))
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def _format_ranges(title, scores, paper):
    """As in the paper, the mean and SD are of the scores in [0, 1]."""
    rows = []
    for name, values in scores.items():
        inside = values[(values >= 0) & (values <= 1)]
        measured = (f"{value:.3f}" for value in (values.min(), values.max(), inside.mean(), inside.std()))
        rows.append((name, *map("{} ({})".format, measured, paper[name], strict=True)))
    return format_table(title, ("Set", "Min", "Max", "Mean", "SD"), rows)


def _format_outliers(title, scores, paper):
    rows = []
    for name, values in scores.items():
        measured = []
        for outside in (values[values < 0], values[values > 1]):
            measured += [len(outside), f"{outside.mean():.3f}" if len(outside) else "-"]
        rows.append((name, *map("{} ({})".format, measured, paper[name], strict=True)))
    return format_table(title, ("Set", "Below 0", "Their mean", "Above 1", "Their mean"), rows)
