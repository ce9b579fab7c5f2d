"""The pages' CSV holds values, as the command line's does."""

import json

from reading import download, parse_csv, visit

from documents import document, op, store

NAMES = ["-", "-1.5", "+7", "\ttab", "=1+1", "-2+3", "+A1", "@SUM(1)", " \n=x"]
TAGS = {"note": "a=1, b=2"}


def test_cells_are_the_values_themselves(amp, page):
    ops = [op("mix", "bf16", flops=1), op("mix", "fp32", flops=2)]
    ops += [op(name, "fp32", flops=1) for name in NAMES]
    store(amp, document(*ops, id="made", model="m", tags=TAGS))
    url = amp.daemon()["url"]

    visit(page, f"{url}/runs/made")
    of_command = parse_csv(amp("show", "--format", "csv").stdout)
    assert [each["op"] for each in download(page, "Ops")] == [each["op"] for each in of_command]
    visit(page, url)
    assert json.loads(download(page, "Runs")[0]["tags"]) == TAGS
    visit(page, f"{url}/compare?a=made&b=made&change=same")
    (mixed,) = (each for each in download(page, "Ops") if each["op"] == "mix")
    assert set(mixed["a_dtypes"].split(", ")) == {f"bf16 {1 / 3}", f"fp32 {2 / 3}"}
