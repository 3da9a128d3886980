"""The page to print and keep with a tube: what is in it, and how to read it back."""

from collections.abc import Sequence

from semai_jax.archive import learned
from semai_jax.archive.contents import StoredFile
from semai_jax.archive.inspect_report import InspectedGroup, InspectReport
from semai_jax.pages import Html, escaped, page, table, tag

_SEQUENCERS = {"illumina": "Illumina", "nanopore": "Nanopore"}
_USUAL_MATE = 150


def tube_page(report: InspectReport, name: str) -> str:
    """The contents come last, since they may run over many sheets."""
    files = f"{len(report.files):,} file{'s' * (len(report.files) != 1)}"
    summary = (
        f"This tube holds {files}, written as {report.oligos:,} DNA oligos of "
        f"{report.oligo_length} nucleotides. Sequencing the DNA gives the files back."
    )
    return page(
        f"Files stored in DNA: {name}",
        _faults(report.faults),
        tag("p", summary),
        _notes(report.groups),
        tag("h2", "PCR primers"),
        _primers(report.groups),
        tag("section", tag("h2", "How to read it back"), _steps(report)),
        tag("h2", "Contents"),
        _contents(report),
    )


def _faults(faults: Sequence[str]) -> Html:
    if not faults:
        return escaped()
    title = tag("h2", "The order that this page was made from is faulty")
    return tag("div", title, _list("ul", faults), style="poor")


def _notes(groups: Sequence[InspectedGroup]) -> Html:
    notes = list(dict.fromkeys(group.note for group in groups if group.note))
    return escaped(*[tag("h2", "Note")] * bool(notes), *(tag("pre", note) for note in notes))


def _primers(groups: Sequence[InspectedGroup]) -> Html:
    about = "Order them exactly as written here, each from its 5' end to its 3' end."
    if len({group.primers for group in groups}) == 1 and groups[0].pair is None:
        forward, reverse = (tag("code", primer) for primer in groups[0].primers_to_order)
        return escaped(tag("p", about), table([("Forward", forward), ("Reverse", reverse)]))
    rows = [
        [group.number, group.name]
        + [tag("code", primer) for primer in group.primers_to_order]
        + [group.pair or ""]
        for group in groups
    ]
    about += (
        " A pair amplifies only the groups that have it. DNA that is added to this tube later "
        "needs pairs of other numbers."
    )
    return escaped(tag("p", about), table(rows, ("Group", "Name", "Forward", "Reverse", "Pair")))


def _steps(report: InspectReport) -> Html:
    several = len({group.primers for group in report.groups}) > 1
    amplify = "Amplify a little of the DNA by PCR, with the two primers above, and keep the rest."
    if several:
        amplify = (
            "Amplify a little of the DNA by PCR, with the pair of each group that you want, and "
            "keep the rest."
        )
    mate = max(_USUAL_MATE, report.oligo_length // 2 + 10)
    sequence = (
        f"Sequence the product. Reads should span all {report.oligo_length} nucleotides, as "
        f"nanopore reads do, or Illumina pairs of 2\N{MULTIPLICATION SIGN}{mate} or longer. "
        f"These are the fewest reads for {'all the groups' if several else 'the tube'} when new. "
        "Order several times as many if the DNA is old."
    )
    needs = [
        (_SEQUENCERS[name], "No coverage is sure to do")
        if coverage is None
        else (_SEQUENCERS[name], f"{report.reads_to_order[name]:,} reads, {coverage:g} an oligo")
        for name, coverage in report.coverage_to_order.items()
    ]
    run = escaped(
        "Install the Python program semai_jax, and give it the sequencer's files or folder:",
        tag("pre", "semai retrieve READS --out files"),
        "It needs nothing from this page. Without the program, docs/pool-format.md in its source "
        f"says how to decode the oligos, which are in format version {report.format_version}.",
    )
    if any(file.codec == learned.NAME for file in report.files):
        decoder = (
            " Some pictures were stored with a trained codec. Unless it was one that the program "
            "ships, they also need the decoder folder that was written beside the order: keep it."
        )
        run = escaped(run, decoder)
    return _list("ol", [amplify, escaped(sequence, table(needs)), run])


def _contents(report: InspectReport) -> Html:
    numbers = {group.pool: group.number for group in report.groups}
    heading = ["Group", "File", "Returns as", "Oligos that may be lost", "Pool"]
    rows = [
        [numbers[file.pool], file.name, _returns_as(file), f"{file.loss:.0%}", file.pool]
        for file in report.files
    ]
    first = 0 if len(numbers) > 1 else 1
    return table([row[first:] for row in rows], heading[first:])


def _returns_as(file: StoredFile) -> str:
    if file.lossy:
        return f"A lossy copy, {file.returns_as}"
    return "" if file.size is None else f"The exact {file.size:,} bytes"


def _list(kind: str, items: Sequence[object]) -> Html:
    return tag(kind, *(tag("li", item) for item in items))
