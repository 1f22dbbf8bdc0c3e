"""Write the made-up files that the manual's commands read: python examples/sample_files.py FOLDER"""

import csv
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SITES = ("east", "north", "south", "west")
POSTURES = {1: (0.3, 1.0, 1), 2: (0.6, 0.8, 3), 3: (1.1, 0.0, 2), 4: (0.1, 1.0, 4)}
"""For each activity of wearable.yaml: the frontal and vertical acceleration, and the nearest antenna."""
chance = random.Random(0)


def write(file: Path, rows: list[list[object]]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", newline="") as text:
        csv.writer(text).writerows(rows)


def visits(site: str, patients: int) -> list[list[object]]:
    rows: list[list[object]] = [["patient", "age", "smoker", "glucose", "outcome"]]
    for number in range(patients):
        age, smoker = chance.randint(30, 85), chance.choice(["no", "yes"])
        for _ in range(chance.randint(1, 2)):
            glucose = round(chance.uniform(4, 12), 1)
            risk = (age - 57) / 15 + (glucose - 8) / 2 + (smoker == "yes") - 0.5 + chance.gauss(0, 0.5)
            measured = glucose if chance.random() > 0.05 else "NA"
            rows.append([f"{site}-{number}", age, smoker, measured, "admitted" if risk > 0 else "home"])
    return rows


def recording() -> list[list[object]]:
    rows: list[list[object]] = []
    for activity in chance.sample(list(POSTURES), 4):
        *pull, antenna = POSTURES[activity]
        for _ in range(30):
            accelerations = [round(chance.gauss(mean, 0.1), 3) for mean in (*pull, 0)]
            rows.append([len(rows) / 2, *accelerations, antenna, chance.randint(-70, -45), 0, 920, activity])
    return rows


def draw(file: Path, shape: str) -> None:
    image, corner = Image.new("RGB", (32, 32)), chance.randint(2, 8)
    getattr(ImageDraw.Draw(image), shape)([corner, corner, corner + 20, corner + 20], fill="salmon")
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file)


def main(folder: Path) -> None:
    for site in SITES:
        write(folder / "clinics" / f"{site}.csv", visits(site, 200))
    write(folder / "new.csv", [row[:-1] for row in visits("new", 5)])
    for site in SITES[:2]:
        for number in range(8):
            write(folder / "recordings" / site / f"{site}-{number}.csv", recording())
    for shape in ("ellipse", "rectangle"):
        for number in range(40):
            draw(folder / "images" / shape / f"{number}.png", shape)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
