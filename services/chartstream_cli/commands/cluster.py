import argparse
import math
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile

from chartstream.bundles.builder import inherit_cluster_ids, write_refitted_bundle
from chartstream.bundles.bundle import Bundle, load_bundle
from chartstream.bundles.store import check_replaceable, stage_directory
from chartstream.clustering.batch import (
    DEFAULT_CLUSTER_COUNT,
    Clustering,
    ClusteringConfig,
    extract_bags,
    fit_clustering,
)
from chartstream.clustering.centroids import Centroids
from chartstream.clustering.out_of_core import Spool, SpoolAssigner, compute_fit_size, sample_spool
from chartstream.clustering.report import ClusterReport
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.features.extractor import BLOCKS, DEFAULT_WEIGHTS, Block, FeatureExtractor, get_input_block
from chartstream.writers.latest_revision import iter_standing_notes
from chartstream_cli.feature_options import add_concept_options, add_seed_option, load_concept_matcher
from chartstream_cli.inputs import Inputs, add_input_options, validate_output_path
from chartstream_cli.options import add_model_option, parse_positive_integer
from chartstream_cli.tables import print_json, print_table

MAX_CLUSTERS = 1_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add_model_option(parser)
    parser.add_argument(
        "--k",
        type=_parse_cluster_count,
        default=DEFAULT_CLUSTER_COUNT,
        metavar="N",
        help=f"the number of clusters, or auto to choose it by silhouette (default: {DEFAULT_CLUSTER_COUNT})",
    )
    parser.add_argument(
        "--online", action="store_true", help="fit on the first quarter, then run online k-means on the rest"
    )
    add_seed_option(parser)
    parser.add_argument(
        "--features",
        type=_parse_weights,
        default=DEFAULT_WEIGHTS,
        metavar="BLOCK[=WEIGHT],...",
        help=f"any of {', '.join(BLOCKS)} (default: {','.join(DEFAULT_WEIGHTS)})",
    )
    parser.add_argument(
        "--learn-weights", action="store_true", help="learn the blocks' weights from the notes"
    )
    add_concept_options(parser)
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE.md",
        help="top terms, source by cluster, duplicate document types",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write --model with this space and clusters")


def run(arguments: argparse.Namespace) -> int:
    inputs, bundle = Inputs(arguments), load_bundle(arguments.model)
    extractor = _build_extractor(arguments, bundle)
    _validate_outputs(arguments)
    config = ClusteringConfig(
        cluster_count=arguments.k,
        weights=arguments.features,
        learn_weights=arguments.learn_weights,
        seed=arguments.seed,
    )
    with TemporaryFile() as file:
        spool, report = Spool(file), ClusterReport()
        notes = iter_standing_notes(inputs)
        for note in extract_bags(track_progress(notes, "Reading"), extractor, bundle.manifest.language):
            spool.add(note)
        fit_size = (
            compute_fit_size(len(spool), arguments.k or DEFAULT_CLUSTER_COUNT)
            if arguments.online
            else len(spool)
        )
        sample = sample_spool(spool, fit_size, config.seed)
        clustering = fit_clustering(sample, extractor, config)
        _print_fitted_parameters(config, clustering)
        centroids = clustering.centroids
        if arguments.out:
            centroids = inherit_cluster_ids(
                bundle, clustering.space, centroids, [note.bags for note in sample]
            )
        assigner = SpoolAssigner(clustering.space, centroids)
        for note, vector, cluster_id in assigner.assign_clusters(spool, fit_size):
            print_json({"id": note.id, "cluster": cluster_id})
            if arguments.report:
                report.add_note(note, vector, cluster_id)
    if arguments.report:
        with arguments.report.open("w", encoding="utf-8") as report_file, redirect_stdout(report_file):
            _print_report(report, clustering, centroids)
    if arguments.out:
        with stage_directory(arguments.out) as directory:
            manifest = write_refitted_bundle(directory, bundle, clustering.space, assigner.kmeans.centroids)
        print(f"Wrote {manifest.model} to {arguments.out}.", file=sys.stderr)
    return inputs.exit_code


def _build_extractor(arguments: argparse.Namespace, bundle: Bundle) -> FeatureExtractor:
    if ("concepts" in arguments.features) != bool(arguments.lexicon):
        raise ChartstreamError(
            "--lexicon and the `concepts` block of --features require each other; set both or neither"
        )
    return FeatureExtractor(
        tuple(arguments.features), bundle.space.vocabulary, load_concept_matcher(arguments)
    )


def _validate_outputs(arguments: argparse.Namespace) -> None:
    """Validate `--out` and `--report` before fitting, so that an invalid path fails early."""
    if arguments.out:
        if "words" not in map(get_input_block, arguments.features):
            raise ChartstreamError(
                "--out requires words, unigrams or embeddings in --features, "
                "because a bundle stores only the words of its annotated notes"
            )
        check_replaceable(arguments.out)
    if arguments.report:
        validate_output_path(arguments.report, arguments.inputs)
        arguments.report.touch()


def _print_fitted_parameters(config: ClusteringConfig, clustering: Clustering) -> None:
    if config.learn_weights:
        weights = ",".join(f"{block}={weight:g}" for block, weight in clustering.weights.items())
        print(f"Learned the weights {weights}", file=sys.stderr)
    if config.cluster_count is None:
        print(f"Chose k = {len(clustering.centroids)} by mean silhouette.", file=sys.stderr)
    elif len(clustering.centroids) < config.cluster_count:
        print(
            f"Reduced k to {len(clustering.centroids)}: the input has too few distinct note vectors.",
            file=sys.stderr,
        )


def _print_report(report: ClusterReport, clustering: Clustering, centroids: Centroids) -> None:
    ids, doc_types = sorted(centroids.ids.tolist()), report.doc_types
    print("# Clusters\n")
    print_table(
        ("Cluster", "Notes", "Top terms"),
        (
            (
                cluster_id,
                report.clusters.note_counts[cluster_id],
                ", ".join(report.clusters.get_top_terms(cluster_id)),
            )
            for cluster_id in ids
        ),
    )
    print_table(("k", "Mean silhouette"), clustering.silhouettes.items())
    print("# Source by cluster\n")
    print_table(
        ("Source", *map(str, ids)),
        (
            (source, *(note_counts[cluster_id] for cluster_id in ids))
            for source, note_counts in sorted(report.sources.items())
        ),
    )
    if doc_types.note_counts:
        print("# Document types\n")
        print_table(
            ("Document type", "Notes", "Top terms"),
            (
                (name, count, ", ".join(doc_types.get_top_terms(name)))
                for name, count in doc_types.note_counts.most_common()
            ),
        )
    if duplicates := report.find_duplicate_doc_types():
        print("# Likely duplicate document types\n")
        print_table(("Type", "Other type", "Mean vectors", "Top terms", "Names"), duplicates, decimals=2)


def _parse_cluster_count(value: str) -> int | None:
    if value.lower() == "auto":
        return None
    if parse_positive_integer(value) > MAX_CLUSTERS:
        raise argparse.ArgumentTypeError(f"{value} exceeds the limit of {MAX_CLUSTERS:,} clusters")
    return int(value)


def _parse_weights(value: str) -> dict[Block, float]:
    blocks_by_name: dict[str, Block] = {block: block for block in BLOCKS}
    weights: dict[Block, float] = {}
    for name, _, weight in (entry.partition("=") for entry in value.lower().replace(" ", "").split(",")):
        if name not in blocks_by_name:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(BLOCKS)}")
        try:
            weights[blocks_by_name[name]] = float(weight or 1)
        except ValueError:
            raise argparse.ArgumentTypeError(f"weight {weight!r} of {name} is not a number") from None
    if not (all(0 <= weight < math.inf for weight in weights.values()) and any(weights.values())):
        raise argparse.ArgumentTypeError(
            "weights must be finite and at least 0, and at least one must be above 0"
        )
    return {block: weight / max(weights.values()) for block, weight in weights.items()}
