"""`fuzzgen emit`: generates cases and writes them as pytest modules."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from fuzzgen.campaign.aiming import Aim
from fuzzgen.cli import budget, options
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.config.model import MAX_CASES
from fuzzgen.generate.emit.folder import replace_modules
from fuzzgen.generate.emit.harness import harness_text
from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.whole_cases.requested import withheld_features
from fuzzgen.targets.registry import choose
from fuzzgen.triage.known.files import LOCAL_FILE, load_known


@click.command()
@click.option("--config", "config_name", required=True, metavar="FILE", help="A file, or `multi` or `all`.")
@click.option(
    "--out", type=click.Path(path_type=Path), default="generated", show_default=True, help="It gets the modules."
)
@options.target
@options.seed
@budget.passes
@click.option("--count", type=click.IntRange(1, MAX_CASES), help="Cases in all, spread over the entries.")
@click.option("--harness", is_flag=True, help="Write modules for PyPTO's own tests/st harness.")
@options.no_known
def command(
    config_name: str,
    out: Path,
    target: str,
    seed: int | None,
    passes: tuple[str, ...],
    count: int | None,
    harness: bool,
    no_known: bool,
) -> None:
    """Generate cases and write them as pytest modules."""
    compiler = choose(target)
    config = load_config(config_name, compiler).reseeded(seed).aimed_at(passes)
    if harness and not compiler.harness:
        raise click.UsageError(f"--harness is for the pl target, not {compiler.name}. Add --target pl.")
    known = load_known(compiler.name, bugs=not no_known)
    for sentence in withheld_features(config.entries, compiler, known.avoid):
        click.echo(sentence, err=True)
    aim = Aim(compiler, list(known.avoid))
    total = count or config.count
    words = ["fuzzgen", "emit", "--config", config_name, "--target", compiler.name]
    words += ["--seed", str(seed)] * (seed is not None) + ["--harness"] * harness + ["--no-known"] * no_known
    words += [word for name in passes for word in ("--pass", name)]
    local_note = f"It avoids the bugs in {LOCAL_FILE}. " * LOCAL_FILE.exists()
    ops: Counter[str] = Counter()
    features: Counter[str] = Counter()
    names: set[str] = set()

    def modules() -> Iterator[tuple[str, str]]:
        for number in options.progress(range(total), total, "Generating"):
            entry, instance = config.place(number)
            program = aim.case(entry, instance)
            ops.update(program.ops)
            features.update(program.features)
            names.add(program.name)
            again = shlex.join([*words, "--count", str(number + 1)])
            origin = f"Seed {entry.seed}. {local_note}It is the last case of: {again}"
            yield program.name, (harness_text if harness else module_text)(program, origin)

    for path in replace_modules(out, modules()):
        click.echo(f"kept {path}: it is not as fuzzgen wrote it", err=True)
    click.echo(f"Wrote {len(names)} {compiler.name} module(s) to {out}. Cases with each:")
    for title, counts in (("ops", ops), ("features", features)):
        cells = " ".join(f"{name}:{number}" for name, number in sorted(counts.items())) or "none"
        click.echo(textwrap.fill(cells, 100, initial_indent=f"{title:10}", subsequent_indent=" " * 10))
    if avoided := dict.fromkeys(bug for trigger, bug in known.avoid.items() if trigger in aim.tally.avoided):
        sentence = f"Parts of cases were repaired or drawn again to avoid these known bugs: {', '.join(avoided)}."
        click.echo(textwrap.fill(sentence, 100, break_on_hyphens=False))
