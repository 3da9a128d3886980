"""Sequencing reads -> how the run went."""

from pathlib import Path

from semai_jax.errors import InputError, require
from semai_jax.files import PathLike, Paths, as_paths
from semai_jax.pages.files import check_page_path, write_page
from semai_jax.pool.checking.design_files import read_design
from semai_jax.pool.checking.measuring import against_decoded, against_design
from semai_jax.pool.checking.report import CheckReport
from semai_jax.pool.decoding.run import decode_run
from semai_jax.pool.reads import RunTally, read_batches, with_progress
from semai_jax.pool.reads.folders import files_in, some_names
from semai_jax.pool.reads.passes import two_passes
lazy from semai_jax.pool.checking.page import report_page


def check(
    reads: Paths,
    out: PathLike | None = None,
    *,
    design: PathLike | None = None,
    force: bool = False,
) -> CheckReport:
    """Measures a run: its errors, its coverage, and where its reads went.

    Args:
      reads: the files or folders of a run, as `retrieve` takes them.
      out: a web page to write, with the verdict and the plots.
      design: the oligos that were ordered, of any pool: FASTA, a table, or one a line. By default,
        those of the pools that the reads decode to.
      force: overwrite `out`.

    Raises:
      InputError: the reads or the design cannot be read. A bad run is reported, not raised.
    """
    paths, designs = as_paths(reads), [] if design is None else as_paths(design)
    require(Path("/dev/stdin") not in set(paths) & set(designs), "only one input can be -")
    if out is not None:
        # An earlier page may lie in the run's folder, and is no input.
        found = [file for file in files_in(paths) if file.suffix != ".html"]
        check_page_path(out, force=force, inputs=[*paths, *found, *designs])
    tally = RunTally()
    if designs:
        oligos, names = read_design(designs[0])
        report = against_design(with_progress(read_batches(paths, tally)), oligos, names, tally)
    else:
        with two_passes(paths, tally) as (first, second):
            run = decode_run(with_progress(first), (), tally)
            if any(entry.strands for pool in run.decoded.pools for entry in pool.entries):
                raise InputError(
                    "the strands of a direct picture cannot be worked out from their reads; "
                    "give the order as --design"
                )
            report = against_decoded(with_progress(second), run, tally)
    if out is not None:
        source = f"Reads: {some_names(paths)}. Design: {some_names(designs) or 'from the reads'}."
        write_page(report_page(report, source), out, force=force)
    return report
