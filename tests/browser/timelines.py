"""Makes runs that have timelines, and reads what their charts draw."""

from reading import chart

from documents import located, mm


def point(step, seconds=0.01, coverage=1, **members):
    return {"step": step, "step_seconds": seconds, "coverage": coverage, **members}


def widening(step, **place):
    text = f"precision changed at step {step}, from bf16 to fp32"
    return {"step": step, "from": "bf16", "to": "fp32", "text": text, **place}


def timed(name, points, *changes, **run):
    facts = {"id": name, "version": name, "steps": points[-1]["step"], "hardware": "a CPU", **run}
    made = located({"attn": mm("bf16")}, **facts)
    return {**made, "timeline": points, "precision_changes": list(changes)}


def drawn(page):
    """Each line's level stretches, as {name: [(first step, last step, value)]}."""
    lines = {}
    for name, corners in chart(page, "chart.data.datasets.slice(1).map(d => [d.label, d.data])"):
        pairs = list(zip(corners[::2], corners[1::2], strict=True))
        assert all(left["y"] == right["y"] for left, right in pairs)
        lines[name] = [(left["x"] + 0.5, right["x"] - 0.5, left["y"]) for left, right in pairs]
    return lines


def axes(page):
    """The axis that each line is drawn on, as {name: (id, type, top)}."""
    found = chart(
        page,
        "chart.data.datasets.slice(1).map(d => [d.label, chart.scales[d.yAxisID]])"
        ".map(([name, axis]) => [name, axis.id, axis.type, axis.max])",
    )
    return {name: tuple(axis) for name, *axis in found}


def marked(page):
    """The labels of the changes, and whether the canvas has ink at each one's step."""
    return chart(
        page,
        """chart.config.options.plugins.annotations.timeline.changes.map(({step, label}) => {
            const x = chart.scales.x.getPixelForValue(step - 0.5);
            const {data} = chart.ctx.getImageData(x - 1, chart.scales.coverage.top - 8, 3, 6);
            return [label, data.some(Boolean)];
        })""",
    )


def point_at(page, step):
    x, y = chart(page, f"[chart.scales.x.getPixelForValue({step}), chart.height / 2]")
    page.locator("canvas").hover(position={"x": x, "y": y})


def tooltip(page):
    return chart(
        page,
        "chart.tooltip.opacity ? [chart.tooltip.title, chart.tooltip.body[0].lines].flat() : null",
    )
