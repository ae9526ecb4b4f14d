"""A small synthetic English-French corpus, and machine translations of it with known faults."""

from random import Random

import pyarrow as pa


def _parse_entries(text):
    return [tuple(entry.strip().split("=")) for entry in text.split(",")]


SUBJECTS = _parse_entries(
    "My neighbour=Mon voisin, The moderator=Le modérateur, Our teacher=Notre professeur, "
    "His sister=Sa sœur, A customer=Un client, The engineer=L'ingénieur, Your friend=Ton ami, "
    "This student=Cet étudiant"
)
VERBS = _parse_entries(
    "repaired=a réparé, bought=a acheté, restarted=a redémarré, lost=a perdu, cleaned=a nettoyé, "
    "sold=a vendu, installed=a installé, found=a trouvé, tested=a essayé, broke=a cassé"
)
OBJECTS = _parse_entries(
    "the printer=l'imprimante, a keyboard=un clavier, the screen=l'écran, two cables=deux câbles, "
    "a mouse=une souris, the old router=le vieux routeur, my phone=mon téléphone, "
    "the battery=la batterie, a new disk=un nouveau disque"
)
LOCATIONS = _parse_entries(
    "in the kitchen=dans la cuisine, at the office=au bureau, near the window=près de la fenêtre, "
    "at home=à la maison, under the bed=sous le lit, in the shop=dans le magasin, "
    "behind the door=derrière la porte"
)
TIMES = _parse_entries(
    "yesterday=hier, this morning=ce matin, last week=la semaine dernière, on Monday=lundi, "
    "before dinner=avant le dîner, during the night=pendant la nuit, after the storm=après l'orage"
)


def parallel(row_count, seed=0):
    rng = Random(seed)
    pairs = []
    for _ in range(row_count):
        parts = [
            rng.choice(entries)
            for entries in (SUBJECTS, VERBS, OBJECTS, LOCATIONS, TIMES)[: rng.choice((4, 5, 5))]
        ]
        pairs.append([" ".join(side) + "." for side in zip(*parts, strict=True)])
    return pa.table(list(map(list, zip(*pairs, strict=True))), ["source", "target"])


def labelled(row_count, seed=1):
    """Some words of each target are replaced; `hter` is their fraction, and `fidelity` is 1 for none."""
    rng, good = Random(seed), parallel(row_count, seed)
    substitutes = [word for _, french in OBJECTS + LOCATIONS for word in french.split()] + [
        "blorp",
        "zut",
        "machin",
    ]
    targets, error_rates = [], []
    for reference in good["target"].to_pylist():
        words = reference.split()
        wrong = rng.sample(range(len(words)), rng.choice((0, 0, 1, 2, 3, 5)))
        targets.append(
            " ".join(rng.choice(substitutes) if index in wrong else word for index, word in enumerate(words))
        )
        error_rates.append(len(wrong) / len(words))
    return pa.table(
        {
            "source": good["source"],
            "target": targets,
            "post_edit": good["target"],
            "reference": good["target"],
            "system": [rng.choice(("alpha", "beta")) for _ in targets],
            "hter": error_rates,
            "fidelity": [int(rate == 0) for rate in error_rates],
        }
    )
