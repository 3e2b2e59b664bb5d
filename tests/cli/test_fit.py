"""`roofline` gives no total for a step that a device cannot hold, and counts a step's devices."""

import json
import re

import pytest
from conftest import shared_data
from test_steps import table_of, totals

DEEPSEEK = {
    "model_type": "deepseek_v3",
    "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
}
# 669.07 billion weights in FP8, and 1.96 billion in the bfloat16 routers, head and embedding.
TOO_LARGE = "does not fit: 673.1 GB of weights on a device of 80 GB"
LEAST = "the least --tp that holds them is"


@pytest.fixture
def predict(gemmscope, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(DEEPSEEK))

    def run(*flags, file="model.json", target="h100-sxm"):
        return gemmscope("roofline", file, "--target", target, *flags)

    return run


def test_a_model_that_does_not_fit_has_no_total_in_any_format(predict, tmp_path):
    no_total = [["-"] * 7 + [f"{TOO_LARGE}; {LEAST} 16"]]
    table = predict("--output", "r.md", "--output", "r.html")
    assert totals(table.out, "h100-sxm") == no_total and "share and bound" not in table.out
    for form in ("csv", "jsonl"):
        result = predict("--format", form)
        assert totals(result.err, "h100-sxm") == no_total
        assert all(TOO_LARGE in line for line in result.out.splitlines()[form == "csv" :])
    (line,) = table_of((tmp_path / "r.md").read_text())
    assert (line["ms per step"], line["Largest shares"]) == ("-", "")
    page = (tmp_path / "r.html").read_text()
    assert TOO_LARGE in page and 'class="slice"' not in page and " ms per step" not in page


def test_the_least_tp_fits_and_only_devices_that_fit_get_a_ratio(predict):
    assert "does not fit" not in predict("--tp", 16).out
    out = predict("--tp", 8, target="h100-sxm,h200-sxm,b200").out
    assert totals(out, "h100-sxm")[0][-1].endswith(f"{LEAST} 16")
    assert totals(out, "h100-sxm")[0][4] == "-"
    assert min(float(totals(out, name)[0][4][:-1]) for name in ("b200", "h200-sxm")) == 1


def test_the_weights_follow_the_flags(predict):
    wide, narrow = (cells[-1] for cells in totals(predict("--dtype", "bf16,mxfp4").out, "h100-sxm"))
    assert "1342 GB" in wide and wide.endswith(f"{LEAST} 32")
    assert "356.5 GB" in narrow and narrow.endswith(f"{LEAST} 8")
    assert TOO_LARGE in predict("--shards", 16, "--tokens", 4096).out
    assert "does not fit" not in predict("--shard", "k", "--shards", 16, "--format", "csv").out
    assert "no --tp" in predict("--dtype", "f64", target="t4").out


@pytest.mark.parametrize("flags", [(), ("--dtype", "bf16"), ("--tp", 4, "--largest", 1)])
def test_a_saved_config_keeps_the_weights(predict, gemmscope, flags):
    gemmscope("shapes", "model.json", *flags, "--output", "saved.json")
    again = totals(predict(file="saved.json").out, "h100-sxm")
    assert again == totals(predict(*flags).out, "h100-sxm") and LEAST in again[0][-1]


def gigabytes(out):
    return [float(size) for size in re.findall(r"([\d.]+) GB of weights", out)]


def test_the_weights_count_scales_zero_points_and_blocks(predict):
    bits = {"int4": 4 + 20 / 128, "int8": 8 + 24 / 128, "nvfp4": 4.5, "q4_k": 4.5, "q6_k": 6.5625}
    out = predict(
        "--dtype", "bf16", "--b-dtype", ",".join(bits), "--packed", "--act-quant=int8"
    ).out
    assert gigabytes(out) == pytest.approx([671.025 * b / 8 for b in bits.values()], rel=2e-4)


def test_the_group_size_changes_only_the_quantised_weights(predict, gemmscope, tmp_path):
    awq = {**DEEPSEEK, "quantization_config": {"quant_method": "awq"}}
    (tmp_path / "model.json").write_text(json.dumps(awq))
    gemmscope("shapes", "model.json", "--output", "saved.json")
    expected = [669.07 * (4 + 20 / size) / 8 + 1.96 * 2 for size in (128, 16)]
    assert gigabytes(predict().out) == pytest.approx(expected[:1], rel=3e-4)
    for file in ("model.json", "saved.json"):
        out = predict("--group-size", "128,16", file=file).out
        assert gigabytes(out) == pytest.approx(expected, rel=3e-4)
    # At --tp 32 an expert's K would be half a group.
    assert "no --tp" in predict(target="tpu-v5e").out
    assert f"{LEAST} 32" in predict("--group-size", 64, target="tpu-v5e").out


def test_each_value_of_quantize_has_its_own_weights(predict, gemmscope):
    expected = [671.025 * 2, 669.07 + 1.96 * 2, 669.07 * 4.5 / 8 + 1.96 * 2]
    flag = "--quantize=bf16,fp8,nvfp4"
    assert gigabytes(predict(flag).out) == pytest.approx(expected, rel=3e-4)
    gemmscope("shapes", "model.json", flag, "--output", "saved.json")
    assert gigabytes(predict(file="saved.json").out) == pytest.approx(expected, rel=3e-4)


def test_mixed_schemes_each_count_at_their_own_size(predict, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({**DEEPSEEK, "expert_dtype": "fp4"}))
    experts = 58 * 256 * 3 * 7168 * 2048e-9
    expected = [experts * 4.25 / 8 + (669.07 - experts) + 1.96 * 2]
    assert gigabytes(predict().out) == pytest.approx(expected, rel=3e-4)


def test_gpt_oss_has_a_whole_total_wherever_it_fits(predict):
    model, targets = shared_data("workloads") / "models/gpt-oss-120b.json", "h100-sxm,b200,tpu-v6e"
    alone = predict(file=model, target=targets).out
    assert totals(alone, "tpu-v6e")[0][-1].endswith(f"{LEAST} 4")
    # A token reads attention, the routers and the head, and 4 experts at 4.25 bits in each layer.
    wide = 36 * 2880 * (5120 + 4096 + 128) + 201088 * 2880
    read = 2 * wide + 36 * 4 * 3 * 2880**2 * 4.25 / 8
    assert float(totals(alone, "h100-sxm")[0][2]) == pytest.approx(read / 3352e6, rel=5e-3)
    split = predict("--tp", 4, file=model, target=targets).out
    assert "INCOMPLETE" not in alone + split
    assert all(float(totals(split, target)[0][0]) > 0 for target in targets.split(","))


def test_empty_groups_and_padding_take_memory_and_beta_takes_none(gemmscope):
    def warning(shape, *flags):
        case = ("--shape", shape, "--dtype", "bf16", *flags)
        return gemmscope("roofline", "--target=h100-sxm", *case, "--format=jsonl").row["warnings"]

    assert "200.0 GB" in warning("1x10000x10000", "--op=grouped-gemm", "--groups", 1000)
    assert "100.0 GB" in warning("1x8x50000", "--ldb", 1000000)
    assert warning("150000x200000x8", "--beta", 1) is None


def test_a_step_with_one_case_that_does_not_fit_has_no_total(predict, tmp_path):
    (tmp_path / "l.csv").write_text("M,N,K\n8,8,8\n1,250000,200000\n")
    ((per_step, *_, remark),) = totals(predict(file="l.csv").out, "h100-sxm")
    assert per_step == "-" and remark.startswith("does not fit: 100.0 GB of operands")


def test_shards_of_a_tensor_parallel_model_multiply_its_devices(predict):
    result = predict("--tp", 8, "--shard", "k", "--shards", 8, "--format", "jsonl")
    assert "--tp 8 with --shards 8 means 64 devices" in result.err
    assert totals(result.err, "h100-sxm, k over 8, plus collectives, 64 devices in all")
    # NVLink joins only 8 of them.
    assert {(row["devices"], row["fabric"]) for row in result.rows} == {(64, "network")}
