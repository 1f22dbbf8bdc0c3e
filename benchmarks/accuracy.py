"""Test accuracy under DP, of global and of personal models: `python -m benchmarks.accuracy`."""

import statistics
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from hedgerow.client.benefit import train_alone
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.results import read_summary
from hedgerow.models.evaluation import score
from hedgerow.runtime.consortium import pooled_scores
from hedgerow.runtime.run import Run
from hedgerow.runtime.sweep import Job

from .sweeps import arguments, markdown, percent, swept

THREE = "seed=0,1,2"
MODELS = {
    "`scattering` (default)": f"privacy.epsilon=1,2,4,8 {THREE}",
    "`scattering`, `personalization=fisher`": f"personalization=fisher privacy.epsilon=1,8 {THREE}",
    "`backbone`": f"model=backbone privacy.epsilon=1,8 {THREE}",
}
FEDDPA = {"`feddpa`, tuned DP-SGD": f"model=feddpa personalization=none {THREE}"}
PERSONAL = {
    "Class priors": "personalization.finetune_epochs=0",
    "Fine-tuning": "personalization.prior=false",
    "Fine-tuning and priors (`finetune`)": "personalization=finetune",
    "Fisher mask alone": "personalization=fisher personalization.finetune_epochs=0 personalization.prior=false",
    "Fisher mask, fine-tuning and priors (`fisher`)": "personalization=fisher",
}


def _jobs(options: Namespace, label: str, overrides: str) -> list[Job]:
    folder = options.out / "accuracy" / "".join(filter(str.isalnum, label))
    blood = ["data=medmnist", f"data.path='{options.data / 'blood.npz'}'"]
    return swept([[*blood, *overrides.split()]], folder, options.processes)[0]


def global_models(options: Namespace, models: dict[str, str]) -> str:
    rows: list[tuple[object, ...]] = [("Model", "ε", "Accuracy %", "Lowest", "Highest")]
    for label, overrides in models.items():
        summaries = [read_summary(job.folder.summary) for job in _jobs(options, label, overrides)]
        for epsilon in sorted({round(summary.epsilon) for summary in summaries}):
            found = [summary.accuracy for summary in summaries if round(summary.epsilon) == epsilon]
            rows.append((label, epsilon, percent(found), 100 * min(found), 100 * max(found)))
    return markdown(rows)


def paper(options: Namespace) -> str:
    [job] = _jobs(options, "paper", "experiment=health_dp_paper privacy.epsilon=8")
    summary, local = read_summary(job.folder.summary), pooled_scores(job.folder)["personal"]
    header = "Nominal ε", "True ε", "Global model %", "Local models %"
    return markdown([header, (8, summary.epsilon, 100 * summary.accuracy, 100 * local.accuracy)])


def _alone(job: Job) -> float:
    """The accuracy on all held-out records, if each site trains by itself at the run's ε."""
    run = Run(Run.saved(job.folder).settings, job.folder, Catalogue(Path.cwd()))
    accuracies, counts = [], []
    for site in map(run.site, run.consortium.sites):
        if len(site.held_out):
            model, network = train_alone(site, run.terms.task), site.workshops.get(run.terms.task, site.spec).network
            network.load(model)
            outputs = network.outputs(network.features(site.held_out.inputs))
            accuracies.append(score(outputs, site.held_out.labels, site.spec).accuracy)
            counts.append(len(site.held_out))
    return statistics.fmean(accuracies, counts)


def _error(jobs: Sequence[Job], model: str) -> float:
    return percent(1 - pooled_scores(job.folder)[model].accuracy for job in jobs)


def personal_models(options: Namespace) -> str:
    rows: list[tuple[object, ...]] = [("Personal model", "Its error %", "The global model's %", "Errors saved %")]
    for label, overrides in PERSONAL.items():
        jobs = _jobs(options, label, f"partition=dirichlet partition.alpha=0.3 {overrides} {THREE}")
        personal, shared = _error(jobs, "personal"), _error(jobs, "global")
        rows.append((label, personal, shared, 100 * (1 - personal / shared)))
        if overrides == "personalization=finetune":
            alone = percent(1 - _alone(job) for job in jobs)
    return markdown([*rows, ("Each site alone at ε = 8", alone, "", "")])


PARTS = {
    "global": lambda options: global_models(options, MODELS),
    "personal": personal_models,
    "feddpa": lambda options: global_models(options, FEDDPA),
    "paper": paper,
}


def main() -> None:
    options = arguments(__doc__, PARTS)
    for part in options.only:
        print(PARTS[part](options), flush=True)


if __name__ == "__main__":
    main()
