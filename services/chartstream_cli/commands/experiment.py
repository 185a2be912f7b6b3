"""`chartstream experiment`: one subcommand per experiment, implemented in the `experiment_*` modules."""

import argparse

from chartstream_cli.commands import experiment_embeddings as embeddings
from chartstream_cli.commands import experiment_estimate as estimate
from chartstream_cli.commands import experiment_subjects as subjects
from chartstream_cli.commands import experiment_taggers as taggers

_EXPERIMENTS = {
    "estimate-by-kind": (
        "Estimated against true F1 on kinds of note left out of calibration",
        estimate.add_kind_arguments,
        estimate.run_estimate_by_kind,
    ),
    "estimate-by-cluster": (
        "Estimated against true F1 on clusters left out of training",
        estimate.add_cluster_arguments,
        estimate.run_estimate_by_cluster,
    ),
    "site-calibration": (
        "The error of the estimate after calibration on a few random notes",
        estimate.add_site_arguments,
        estimate.run_site_calibration,
    ),
    "features": (
        "Which features give clusters that match subjects",
        subjects.add_features_arguments,
        subjects.run_features,
    ),
    "withheld-subject": (
        "Whether coverage detects a new subject",
        subjects.add_withheld_arguments,
        subjects.run_withheld_subject,
    ),
    "leave-source-out": (
        "F1 on a source left out of training",
        taggers.add_arguments,
        taggers.run_leave_source_out,
    ),
    "leave-cluster-out": (
        "Coverage and silhouette against F1",
        taggers.add_cluster_arguments,
        taggers.run_leave_cluster_out,
    ),
    "within-cluster": (
        "Train and test inside each cluster",
        taggers.add_cluster_arguments,
        taggers.run_within_cluster,
    ),
    "sampling": (
        "Learning curves of sampled and random notes",
        taggers.add_sampling_arguments,
        taggers.run_sampling,
    ),
    "embeddings": ("Which word representations help the tagger", embeddings.add_arguments, embeddings.run),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    experiments = parser.add_subparsers(metavar="EXPERIMENT", required=True)
    for name, (summary, add_experiment_arguments, run_experiment) in _EXPERIMENTS.items():
        experiment = experiments.add_parser(name, help=summary, description=f"{summary}.")
        add_experiment_arguments(experiment)
        experiment.set_defaults(experiment=run_experiment)


def run(arguments: argparse.Namespace) -> int:
    exit_code: int = arguments.experiment(arguments)
    return exit_code
