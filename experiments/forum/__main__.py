"""python -m experiments.forum --data DIR --output build/reproduce"""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from experiments.forum import classification, families, regression
from experiments.forum.data import DataSources
from qe_core.base.errors import QEError
from qe_core.base.languages import LanguagePair
from qe_core.training.task import TrainingTask

_SUBSTITUTE_NOTE = "on stand-ins for the paper's Symantec data, which is not public"


def reproduce(sources: DataSources, output: Path) -> None:
    print("A star marks a gain over the baseline with p < 0.05, by a paired bootstrap over sources.")
    train_rows = sources.load_news("train")
    regression.print_results(sources, train_rows, sources.load_news("dev"))

    chats = {
        str(pair): sources.make_chat_task(pair)
        for pair in (LanguagePair("en", "fr"), LanguagePair("en", "de"))
    }
    classification.print_results(
        f"Table 3: comprehensibility, {_SUBSTITUTE_NOTE}: WMT24 chat, classes cut from `da`",
        classification.compute_columns(chats),
        ["accuracy", "mcc", "mae", "rmse"],
        classification.PAPER_TABLE_3,
    )
    title = "Figure 1: comprehensibility by family, on WMT24 chat as a stand-in"
    families.plot_groups(
        _split_by_system({"en-de": chats["en-de"]}), "mae", title, output / "forum-comprehensibility.png"
    )

    fidelity = {"WMT21 en-de": sources.make_critical_error_task(), "DiaBLa": sources.make_dialogue_task()}
    classification.print_results(
        f"Table 4: fidelity, {_SUBSTITUTE_NOTE}: WMT21 critical errors and DiaBLa en-fr meaning errors",
        classification.compute_columns(fidelity),
        ["accuracy", "mcc", "auc"],
        classification.PAPER_TABLE_4,
    )
    title = "Figure 2: fidelity by family, on WMT21 and DiaBLa as stand-ins"
    families.plot_groups(_split_by_system(fidelity), "auc", title, output / "forum-fidelity.png")

    gains = {"WMT12": (sources.make_task(train_rows, "effort", regression.PAIR, taggers=False), "mae")}
    gains |= {f"Chat {pair}": (task, "mae") for pair, task in chats.items()}
    families.print_gains(gains | {name: (task, "auc") for name, task in fidelity.items()})


def _split_by_system(tasks: dict[str, TrainingTask]) -> dict[str, TrainingTask]:
    return {
        title: task.take(indices)
        for name, task in tasks.items()
        for title, indices in classification.split_by_system(task, name).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Reproduce the tables and figures of the forum paper.")
    parser.add_argument("--data", type=Path, required=True, help="the directory that docs/data.md describes")
    parser.add_argument("--output", type=Path, default=Path("build/reproduce"))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    try:
        with threadpool_limits(1):  # the matrices are small, and threads only wait for each other
            reproduce(DataSources(arguments.data, arguments.output / "cache"), arguments.output)
    except QEError as error:
        raise SystemExit(f"{error}\nThis needs Apertium, Hunspell and spaCy: see docs/forum.md.") from error
    print(f"\nThis took {time.process_time() / 60:.1f} minutes of CPU.")


if __name__ == "__main__":
    main()
