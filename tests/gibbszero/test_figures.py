"""Figures and tables for a paper: what can be set, what fits, and what stays text."""

import itertools
import re
import shutil
from xml.etree import ElementTree

import made_up
import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import gibbszero as gz
from gibbszero.files import read_rows, write_rows

pytestmark = pytest.mark.ci
COLUMN = (3.3, 2.5)
AWKWARD = "_a $x^2$ <b> & \\input"


def named(*widths):
    return {"arms": {f"w{width}": {"network": {"channels": width}} for width in widths}}


def scaling(out, **tables):
    return made_up.sweep(out, made_up.scaling, **{"generations": 8} | tables)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return scaling(tmp_path_factory.mktemp("three"), **named(8, 16, 32))


@pytest.fixture
def sweep(three, tmp_path):
    return shutil.copytree(three, tmp_path / "sweep")


def texts_of(svg):
    return ["".join(tag.itertext()) for tag in ElementTree.parse(svg).iter() if tag.tag.endswith("}text")]


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def assert_fits(figure):
    """No text leaves the figure or meets other text, and the legend is clear of the panels."""
    figure.draw_without_rendering()
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for axis in figure.axes:
        texts += [axis.title, axis.xaxis.label, axis.yaxis.label]
        for side, own in enumerate((axis.xaxis, axis.yaxis)):
            low, high = sorted(own.get_view_interval())
            texts += [text for text in own.get_ticklabels() if low <= text.get_position()[side] <= high]
        assert not any(legend.get_window_extent().overlaps(axis.bbox) for legend in figure.legends)
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    for words, box in boxes:
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.get_points()), words
    for (first, one), (second, other) in itertools.combinations(boxes, 2):
        assert not one.padded(-0.5).overlaps(other.padded(-0.5)), (first, second)


@pytest.mark.parametrize(
    ("tables", "options"),
    [
        (named(4, 8, 16, 32), {"measures": ["elo"]}),
        (named(4, 8, 12, 16, 24, 32, 64, 128), {"measures": ["perfect_share_hard"], "title": "Long " * 12}),
        (named(4, 8, 16, 32), {"measures": ["elo"], "labels": {"w4": "Long label " * 8}}),
        (named(31, 32), {"measures": ["elo"], "panels": ["frontier"]}),
        (
            {"grid": {"network.channels": [8, 16, 32, 64], "training.learning_rate": [0.001, 0.01]}},
            {"measures": ["elo"]},
        ),
    ],
)
def test_a_one_column_figure_is_one_panel_with_a_legend_and_all_of_it_fits(tables, options, tmp_path):
    out = tmp_path / "elo.pdf"
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        result = gz.report_sweep(scaling(tmp_path, **tables), out, "flops", size=COLUMN, **options)
    box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", out.read_bytes()).groups()
    assert [float(points) / 72 for points in box] == pytest.approx(COLUMN)
    assert b"/Type3" not in out.read_bytes() and b"/FontFile2" in out.read_bytes()
    (axis,) = result.figure.axes
    assert axis.get_xscale() == "log" and len(legend_of(result.figure)) >= len(result.arms)
    assert axis.get_position().height > 0.4 and axis.get_position().width > 0.7
    assert_fits(result.figure)


def test_labels_and_order_reach_the_figure_and_every_table_as_text(sweep, tmp_path, command):
    labels = {"w32": AWKWARD, "w8": "Small", "elo": "Strength <$>", "flops": "Cost $1$"}
    flags = [word for pair in labels.items() for word in ("--label", *pair)]
    flags += ["--arms", "w32", "w8", "--measures", "elo", "--against", "flops", "--title", "$5 & $6"]
    status, output, _ = command("report", sweep, *flags, "--size", 9, 3, "--out", tmp_path / "a.svg")
    assert status == 0 and f"minus {AWKWARD}" in output and "w16" not in output
    texts = texts_of(tmp_path / "a.svg")
    assert {*labels.values(), "$5 & $6", "Frontier"} <= set(texts) and "w16" not in texts
    assert texts.index(AWKWARD) < texts.index("Small")

    means, gaps, best = (pd.read_csv(sweep / f"{name}.csv") for name in ("arms", "differences", "frontier"))
    ends = gz.load_sweep(sweep).query("generation == 8").groupby("arm").elo.mean()
    assert means.arm.tolist() == [AWKWARD, "Small"] and set(means.measure) == {"Strength <$>"}
    assert means["mean"].tolist() == pytest.approx([ends.w32, ends.w8])
    assert (gaps.arm[0], gaps.versus[0]) == ("Small", AWKWARD)
    assert list(best.arm.unique()) == ["Small", AWKWARD] and best.flops.is_monotonic_increasing
    heading, _, first, second, *_ = (sweep / "arms.md").read_text().splitlines()
    assert r"Strength \<\$\>" in heading and r"\$x^2\$ \<b\>" in first and second.startswith("| Small |")
    assert r"from \_a \$x\textasciicircum{}2\$" in (sweep / "arms.tex").read_text()


def test_an_arm_and_a_measure_of_one_name_may_have_different_labels():
    runs = pd.DataFrame({"arm": ["plain", "defence"], "seed": 0, "defence": [0.1, 0.2]})
    table = gz.paper_table(runs, ["defence"], labels={"defence": "Blocks", "arm:defence": "Forced"})
    assert "| Seeds | Blocks |" in table and "\n| Forced |" in table


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"arms": ["w8", "w166"]}, r"arm w166 \(did you mean w16"),
        ({"arms": {"w8": "Small"}}, "as `labels`"),
        ({"labels": {"w322": "Big"}}, "did you mean w32"),
        ({"labels": {"ello": "Strength"}}, "did you mean elo"),
        ({"labels": {"w8": "w16"}}, "w8 and w16 would both be labelled"),
        ({"labels": {"w8": "\beta"}}, "printable"),
        ({"panels": ["final"]}, "did you mean finals"),
        ({"panels": ["grid"]}, "two settings"),
        ({"panels": ["frontier"], "measures": ["mine"]}, "needs `better`"),
        ({"better": {"elo": "more"}}, "higher or lower"),
        ({"better": {"mine": "lower"}}, "does not show the measure mine"),
        ({"size": 3.3}, "a width and a height"),
        ({"size": (330, 250)}, "width in inches must be"),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(options, cause, three):
    before = set(three.iterdir())
    with pytest.raises(gz.UsageError, match=cause):
        gz.report_sweep(three, **options)
    assert set(three.iterdir()) == before


def test_a_run_without_flops_is_named_and_can_be_left_out(sweep, tmp_path):
    metrics = sweep / "w16/seed-1/metrics.jsonl"
    write_rows(metrics, [{n: v for n, v in row.items() if n != "flops"} for row in read_rows(metrics)])
    with pytest.raises(gz.UsageError, match=r"w16/seed-1 has no metric flops.*gibbszero train"):
        gz.report_sweep(sweep, against="flops")
    options = {"arms": ["w8"], "better": {"mine": "lower"}, "size": COLUMN}
    best = gz.report_sweep(sweep, tmp_path / "a.png", "flops", ["mine"], **options).frontier
    assert len(best) > 1 and best["mean"].is_monotonic_decreasing
    assert imread(tmp_path / "a.png").shape[:2] == (750, 990)


def test_warnings_are_of_the_arms_shown_and_are_not_drawn(sweep, tmp_path, command):
    shutil.rmtree(sweep / "w16/seed-1")
    flags = ["--measures", "elo", "--out", tmp_path / "a.svg"]
    assert "no results for w16/seed-1" in command("report", sweep, *flags)[2]
    assert "no results" not in (tmp_path / "a.svg").read_text()
    assert "w16" not in command("report", sweep, *flags, "--arms", "w8", "w32")[2]


def test_the_drawing_functions_take_an_order_and_labels(three):
    table = gz.load_sweep(three).assign(kind="same")
    ends = gz.final_values(table, ["elo"])
    curves, finals, heat = Figure().subplots(3)
    options = {"arms": ["w32", "w8"], "labels": {"w8": "Small", "elo": "Strength"}}
    gz.draw_arms(curves, table, "elo", **options)
    gz.draw_finals(finals, ends, "elo", **options)
    gz.draw_grid(heat, table.query("generation == 8"), "elo", "network.channels", "kind", **options)
    assert [line.get_label() for line in curves.lines] == ["w32", "Small"]
    assert [text.get_text() for text in finals.get_yticklabels()] == ["w32", "Small"]
    assert curves.get_ylabel() == finals.get_xlabel() == "Strength"
    means = ends.groupby("arm").elo.mean()
    assert heat.images[0].get_array()[0].tolist() == pytest.approx([means.w32, means.w8])
    with pytest.raises(gz.UsageError, match="did you mean w16"):
        gz.draw_finals(finals, ends, "elo", ["w8", "w166", "w32"])


def test_evaluations_have_a_log_scale_if_the_arms_are_far_apart(three):
    table = gz.load_sweep(three)
    alike, apart = Figure().subplots(2)
    gz.draw_arms(alike, table, "mine", "evaluations")
    gz.draw_arms(apart, table.assign(evaluations=table.flops), "mine", "evaluations")
    assert (alike.get_xscale(), apart.get_xscale()) == ("linear", "log")
    assert apart.lines[0].get_xdata().min() > 0


def test_a_runs_panel_can_be_drawn_alone(copy, tmp_path, command):
    rows = [{n: v for n, v in row.items() if n != "flops"} for row in read_rows(copy.path / "metrics.jsonl")]
    write_rows(copy.path / "metrics.jsonl", rows)
    (copy.path / "provenance.jsonl").unlink()  # It has the rates from which they would follow.
    assert "has no metric flops" in command("report", copy.path, "--against", "flops")[2]
    assert "did you mean draw_rate" in command("report", copy.path, "--measures", "draw_rat")[2]
    assert "is for a sweep" in command("report", copy.path, "--arms", "a")[2]
    more = [{"flops": 1e9 * n, "wrong_resignation_share": n / 10} for n in range(len(rows))]
    write_rows(copy.path / "metrics.jsonl", [row | own for row, own in zip(rows, more, strict=True)])

    measures, labels = ["wrong_resignation_share", "draw_rate"], {"draw_rate": AWKWARD}
    figure = gz.report(copy, tmp_path / "a.svg", "flops", measures=measures, labels=labels, size=COLUMN)
    (axis,) = figure.axes
    assert (axis.get_title(), axis.get_xscale()) == ("Self-play", "log")
    assert axis.lines[0].get_xydata().tolist() == [[1e9 * n, n / 10] for n in range(1, len(rows))]
    assert texts_of(tmp_path / "a.svg")[-2:] == ["wrong resignations", AWKWARD]
    assert_fits(figure)
    figure = gz.report(copy, tmp_path / "a.pdf", measures=["perfect_share_hard"], size=COLUMN)
    assert figure.axes[0].get_ylabel().replace("\n", " ") == "Perfect moves in hard positions (%)"
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    assert_fits(figure)


@pytest.mark.parametrize(("rows", "panels"), [(1, []), (3, []), (1, ["frontier", "finals"])])
def test_a_sweep_that_has_only_begun_has_a_report(rows, panels, tmp_path):
    made_up.sweep(tmp_path, lambda cell: list(made_up.scaling(cell))[:rows], generations=8, **named(8, 16))
    result = gz.report_sweep(tmp_path, tmp_path / "a.svg", "flops", panels=panels)
    assert result.arms.empty and result.frontier.empty and "finished" not in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("limits", "x"), [({"flops": 2e9}, "flops"), ({"evaluations": 5000}, "evaluations"), ({}, "generation")]
)
def test_a_report_is_drawn_against_the_budget_that_the_arms_share(limits, x, tmp_path):
    result = gz.report_sweep(
        scaling(tmp_path, **named(8, 16), **limits), tmp_path / "a.svg", measures=["elo"]
    )
    assert result.frontier.columns[1] == x


def test_a_heat_map_follows_the_study_and_none_is_empty(tmp_path):
    def rows(cell):
        elo = {"resnet": -122, "dense": -92.4}[cell.config.network.name]
        return [{"elo": elo, "early": 1}, {"elo": elo, "early": 2}, {"elo": elo}]

    grid = {"network.name": ["resnet", "dense"], "network.channels": [16, 8]}
    sweep = made_up.sweep(tmp_path, rows, generations=2, grid=grid)
    figure = gz.report_sweep(sweep, tmp_path / "a.svg", measures=["elo", "early"]).figure
    (heat,) = (axis for axis in figure.axes if axis.images)
    assert [text.get_text() for text in heat.get_xticklabels()] == legend_of(figure) == ["resnet", "dense"]
    assert heat.get_xlabel() == "Network"
    assert [text.get_text() for text in heat.get_yticklabels()] == ["8", "16"]
    assert [text.get_text() for text in heat.texts] == ["\N{MINUS SIGN}122", "\N{MINUS SIGN}92"] * 2
