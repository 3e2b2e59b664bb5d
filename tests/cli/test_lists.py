"""Cases from a table of shapes, and what every kind of workload has in common."""

import csv
import gzip
import io
import json

import pytest
from conftest import BRIEF, read_rows, shared_data
from log_readings import describe, details, omitted

LIST = "name,M,N,K,dtype,layout,calls\nup,8,64,16,f32,NT,3\ndown,8,16,64,int8,NN,2\n"


@pytest.fixture
def shapes(gemmscope, tmp_path):
    def of(text, *flags, code=0):
        (tmp_path / "shapes.txt").write_bytes(text.encode())
        return gemmscope("shapes", "shapes.txt", "--format", "jsonl", *flags, code=code)

    return of


def cases(result, keys=("label", "m", "n", "k", "dtype", "layout", "count")):
    return [tuple(r[key] for key in keys) for r in result.rows]


@pytest.mark.parametrize(
    "name", ["accel_matrix_shapes.csv", "tritonbench_amd.csv", "bytemlperf_2025.json"]
)
def test_published_lists(gemmscope, name):
    folder = shared_data("workloads")
    expected = [r for r in read_rows(folder / "expected_gemms.csv") if r["file"] == f"lists/{name}"]
    found = gemmscope("shapes", folder / "lists" / name, "--format", "jsonl")
    assert sorted(cases(found, ("m", "n", "k", "batch", "count"))) == sorted(
        tuple(int(r[key]) for key in ("M", "N", "K", "batch", "count")) for r in expected
    )


@pytest.mark.parametrize(
    "text",
    [
        LIST,
        "# " + LIST.replace("\n", "\r"),
        LIST.replace("8,64,16", "8.000,64.0,16.000"),
        LIST.replace("8,64,16", "8.000E+00,6.400E+01,16"),
        LIST + "Total,16,80,80,,,5\n",
        "source," + LIST.replace("\n", "\n,")[:-1] + "Total,,16,80,80,,,5\n",
        "\ufeff" + LIST.replace(",", ";").replace("\n", "\r\n"),
        "My shapes\n\n" + LIST.replace(",", "\t").rstrip(),
        'K,"n", m ,Name,Count,TransA,TransB,DType\n16,64,8,up,3,N,T,f32\n64,16,8,down,2,n,n,int8\n',
        LIST.replace("NT,3", "NT,1") + "up,8,64,16,float32,nt,2\n,,,,,,\n",
    ],
)
def test_a_list_as_it_may_be_saved(shapes, text):
    assert cases(shapes(text)) == [
        ("up", 8, 64, 16, "float32", "NT", 3),
        ("down", 8, 16, 64, "int8", "NN", 2),
    ]


@pytest.mark.parametrize(
    "columns, cells, expected",
    [
        ("A Transpose,B Transpose", "T,N", ("TN", "bfloat16", "bfloat16", "bfloat16")),
        ("a_t,b_t", "false,true", ("NT", "bfloat16", "bfloat16", "bfloat16")),
        ("layout_a,layout_b", "column,col", ("TT", "bfloat16", "bfloat16", "bfloat16")),
        (
            "dtype,outdtype",
            "torch.bfloat16,torch.float32",
            ("NN", "bfloat16", "bfloat16", "float32"),
        ),
        ("input_dtype,out_dtype", "fp8,f16", ("NN", "float8_e4m3fn", "float8_e4m3fn", "float16")),
        ("TypeA,Weight Type", "e5m2,e4m3", ("NN", "float8_e5m2", "float8_e4m3fn", "bfloat16")),
        ("a_type,d_type,c_type", "f16,f32,f16", ("NN", "float16", "float16", "float32")),
        ("dtype,compute_type", "f32,tf32", ("NN", "tfloat32", "tfloat32", "float32")),
        ("_format,bias_type,checked", "f16,f32,N", ("NN", "bfloat16", "bfloat16", "bfloat16")),
    ],
)
def test_types_and_transposes_under_other_names(shapes, columns, cells, expected):
    result = shapes(f"M,N,K,{columns}\n8,16,32,{cells}\n")
    assert cases(result, ("layout", "dtype", "b_dtype", "out_dtype")) == [expected]


def test_dtype_makes_a_column_of_types_no_obstacle(shapes):
    assert shapes("M,N,K,format\n1,2,3,fp16\n", "--dtype", "f32").row["dtype"] == "float32"


def test_the_csv_of_cutlasss_profiler(shapes):
    lines = [
        "Problem,OperationKind,Operation,m,n,k,A,B,C,D,beta,batch_count,accum",
        "1,gemm,one,96,64,32,f16:row,f16:column,f16:row,f16:row,0,1,f32",
        "1,gemm,another,96,64,32,f16:row,f16:column,f16:row,f16:row,0,1,f32",
        "2,gemm,one,96,64,32,fe4m3:row,fe5m2:column,void:column,bf16:column,1,4,f32",
        "3,gemm,s1688tf32gemm,96,64,32,f32:column,f32:row,f32:column,f32:column,0,1,f32",
        "4,spgemm,one,96,64,64,f16:row,f16:column,f16:row,f16:row,0,1,f32",
        "5,gemm,one,96,64,128,s4:row,s4:column,s32:row,s32:row,0,1,s32",
    ]
    result = shapes("\n".join(lines))
    assert cases(result, ("m", "n", "batch", "layout", "dtype", "b_dtype", "count")) == [
        (96, 64, 1, "NT", "float16", "float16", 1),
        (64, 96, 4, "NT", "float8_e5m2", "float8_e4m3fn", 1),
        (64, 96, 1, "TN", "tfloat32", "tfloat32", 1),
    ]
    assert [row["beta"] for row in result.rows] == [0, 1, 0]
    for said in ("CUTLASS's spgemm", "CUTLASS's s4:row", "counts once"):
        assert said in result.err
    assert shapes("b,M,N,K\n4,8,8,8\n").row["batch"] == 4


def test_cutlasss_problems_differ_in_alpha_and_beta_and_have_no_scales(shapes):
    rows = [
        f"9,8,7,f16:row,{rest}"
        for rest in ("f16:row,1,0", "f16:row,-2,0.5", "s8:row,1,0", "u4:row,1,0")
    ]
    result = shapes("\n".join(["m,n,k,A,B,alpha,beta", *rows]))
    assert [details(row) for row in result.rows] == [[], ["alpha=-2", "beta=0.5"], ["group_size=0"]]
    assert "1 with CUTLASS's u4:row" in result.err


def test_a_table_that_follows_cutlasss_has_its_columns_checked(shapes):
    cutlass = "Problem,m,n,k,A,B,C\n1,96,64,32,f16:row,f16:column,f16:row\n"
    typed = "M,N,K,fmt\n128,128,128,int8\n"
    for text in (typed, typed + cutlass, cutlass + typed):
        assert "`fmt`" in shapes(text, code=2).err


def test_a_gzipped_list_with_a_torn_end(gemmscope, tmp_path):
    (tmp_path / "l.csv.gz").write_bytes(gzip.compress(f"{LIST}gate,8,64".encode()))
    result = gemmscope("shapes", "l.csv.gz", "--format", "jsonl")
    assert cases(result, ("label", "count")) == [("up", 3), ("down", 2)]
    assert "1 malformed (line 4" in result.err


def test_what_a_list_leaves_out_is_said(shapes):
    result = shapes("m,k,n,bias,owner\n8,16,32,True,me\n")
    assert cases(result) == [(None, 8, 32, 16, "bfloat16", "NN", 1)]
    for said in ("1 GEMM read", "ignored: owner", "bfloat16"):
        assert said in result.err


@pytest.mark.parametrize(
    "columns, cells, expected, left_out",
    [
        ("Bias,Packed", "16,yes", "NN bf16 packed bias", ""),
        ("use_bias,prepacked", "N,0.0", "NN bf16", ""),
        ("alpha,beta,activation", '"-0,5",1e-1,ReLU', "NN bf16 relu alpha=-0.5 beta=0.1", ""),
        ("epilogue", "CUBLASLT_EPILOGUE_GELU_AUX_BIAS", "NN bf16 bias gelu", "auxiliary"),
        ("epilogue", "bias + swish", "NN bf16 bias silu", ""),
        ("activation", "gelu_erf", "NN bf16", "erf"),
        ("activation", "leaky_relu", "NN bf16", "activation"),
        ("activation,ldc", "swiglu,12", "NN bf16 swiglu ldc=12", ""),
        ("alpha", "0", "NN bf16", "factor"),
        ("dtype,activation", "int8,gelu", "NN i8,i8,i32", "fractions"),
        ("lda,ldb,ldc", '"1,024",20,16.0', "NN bf16 lda=1024 ldb=20", ""),
        ("layout,lda,ldb", "TT,10,40", "TT bf16 lda=10 ldb=40", ""),
        ("b_dtype,ldb", "q4_0,64", "NT bf16,q4_0,bf16 ldb=64", ""),
        (
            "b_dtype,group_size,act_quant",
            "int4,-1,int8",
            "NN bf16,int4,bf16 group_size=32 act_quant=int8",
            "",
        ),
        ("b_dtype,group_size", "int8,none", "NN bf16,i8,bf16 group_size=0", ""),
        ("op,num_groups", "grouped_gemm,4", "NN bf16 groups=4", ""),
        ("group_rows,routing", '"[5, 0, 3]",even', "NN bf16 rows=5,0,3", ""),
    ],
)
def test_the_columns_of_deployed_gemms(shapes, columns, cells, expected, left_out):
    result = shapes(f"M,N,K,{columns}\n8,16,32,{cells}\n")
    assert (describe(result.row), omitted(result)) == (f"8x16x32 {expected}", {*left_out.split()})


@pytest.mark.parametrize(
    "columns, cells, said",
    [
        ("beta", "n/a", "cells of `beta` that cannot be read"),
        ("packed", "FALSCH", "cells of `packed` that cannot be read"),
        ("lda,ldb", "16,64", "too short"),
        ("trans_a,trans_b,lda,ldb,ldc", "N,N,64,32,64", "column-major matrices"),
        ("groups", "4", "`groups` is left out"),
    ],
)
def test_a_cell_that_may_mean_something_else_is_left_out(shapes, columns, cells, said):
    result = shapes(f"M,N,K,{columns}\n64,16,32,{cells}\n")
    assert details(result.row) == [] and said in result.err


def test_strides_of_a_or_b_fix_the_layout_that_a_device_might_choose(shapes, tmp_path):
    shapes("M,N,K,ldb,ldc\n8,16,32,16,\n9,16,32,20,\n8,16,32,,20\n", "--output", "saved.json")
    saved = json.loads((tmp_path / "saved.json").read_text())["cases"]
    assert [case.get("layout") for case in saved] == ["NN", "NN", None]


def test_a_row_that_breaks_a_rule_does_not_spoil_the_list(shapes):
    rows = [",int4,16,,", ",int4,24,,", ",int4,big,,", "grouped-gemm,,,,", ",,,5 4,", ",,,,swiglu"]
    header = "M,N,K,op,b_dtype,group_size,group_rows,activation\n"
    result = shapes(header + "".join(f"8,15,32,{row}\n" for row in rows))
    assert (result.row["group_size"], result.row["workload"]["unread"]) == (16, 5)
    for said in ("the group_size, 24", "cannot be read", "without `groups`", "up to 9", "be even"):
        assert said in result.err


def test_our_csv_without_its_settings_gives_the_same_cases(gemmscope, shapes, tmp_path):
    grouped = {"op": "grouped-gemm", "layout": "NT"}
    entries = [
        {"layout": ["NN", "TT"], "pad": [0, 200], "batch": 3, "alpha": 0.1, "beta": -2},
        {"b_dtype": ["int4", "int8"], "group_size": [32, "channel"], "act_quant": "int8"},
        {"b_dtype": ["int8", "q8_0"], "group_size": "none", "packed": True},
        {"activation": ["relu", "gelu", "silu", "swiglu"], "bias": True, "ldc": 40},
        {
            **grouped,
            "groups": 8,
            "routing": ["even", "skewed"],
            "experts_per_token": 2,
            "routing_seed": 7,
        },
        {**grouped, "group_rows": [[10, 0, 6], [16]]},
    ]
    config = {"cases": [{"M.N.K": [16, 32, 64], "dtype": "bf16", **entry} for entry in entries]}
    (tmp_path / "c.json").write_text(json.dumps(config))
    table = list(csv.reader(io.StringIO(gemmscope("shapes", "c.json", "--format", "csv").out)))
    at, text = table[0].index("settings"), io.StringIO()
    csv.writer(text).writerows(row[:at] + row[at + 1 :] for row in table)
    again = [{**row, "workload": None} for row in shapes(text.getvalue()).rows]
    assert again == gemmscope("shapes", "c.json", "--format", "jsonl").rows and len(again) == 18


@pytest.mark.parametrize(
    "text, message",
    [
        ("M,N\n1,2\n", "column `K`"),
        ("M,N,K\n", "no GEMM found: looked for rows under a header"),
        ("M,N,K\n1,2,3\n4,,6\n", "line 3"),
        ("M,N,K\n1,2,-3\n", "line 2"),
        ("M,N,K,dtype\n1,2,3,complex64\n", "complex64"),
        ("M,N,K,layout,transb\n1,2,3,NT,T\n", "not both"),
        ("M,N,K\n1.000,2.000,64\n", '"1.000" is ambiguous'),
        ("M;N;K;calls\n8;8;8;2.000\n", '"2.000" is ambiguous'),
        ("M,N,K,format\n1,2,3,fp16\n", "`format` holds types"),
        ("M,N,K,activation\n1,2,3,fp16\n", "`activation` holds the type fp16"),
        ("M,N,K,types\n1,2,3,fp16xint4\n", "`types` holds types"),
        ("M,N,K,mode\n1,2,3,NN\n1,2,3,TN\n", "`mode` holds transposes"),
        ("M,N,K,is transposed\n1,2,3,true\n", "`is transposed` holds transposes"),
        ("M,N,K,b,batch\n1,2,3,4,5\n", "two columns are `batch`"),
        ("// m, n, k, a_t\nauto set = {\n  make(1500, 24, 1500, false),\n};\n", "no GEMM found"),
        ("int m, n, k;\nreturn 0;\n", "no GEMM found"),
        ("Dear diary\n", "no GEMM found: looked for a config"),
    ],
)
def test_a_bad_list_says_why(shapes, text, message):
    assert message in shapes(text, code=2).err


@pytest.mark.parametrize(
    "flags, message",
    [
        (("--tp", 2), "--tp is for a model"),
        (("--tokens", 2), "--tokens is for a model"),
        (("--dim", "batch=2"), "--dim is for ONNX"),
        (("--rank", 0), "--rank is for a library's log"),
        (("--from", "excel"), "expected config, model"),
        (("--dtype", "bf16,bfloat16"), "twice"),
    ],
)
def test_options_that_would_be_ignored_are_refused(shapes, flags, message):
    assert message in shapes(LIST, *flags, code=2).err


def test_each_dtype_makes_a_step_and_merges_what_it_makes_the_same(shapes):
    rows = shapes("M,N,K,dtype\n8,8,8,f32\n8,8,8,int8\n", "--dtype", "bf16,f16").rows
    assert [(r["workload"]["name"], r["out_dtype"], r["count"]) for r in rows] == [
        ("shapes.txt, as bfloat16", "bfloat16", 2),
        ("shapes.txt, as float16", "float16", 2),
    ]


def test_largest_goes_by_flops_in_all(shapes):
    result = shapes("M,N,K,count\n10,10,10,6\n30,10,10,1\n1,10,10,10\n", "--largest", 1)
    assert result.row["m"] == 10 and result.row["workload"]["flop_share"] == 0.6
    assert "1 of 3 cases are kept, with 60.0% of the FLOPs" in result.err


def test_a_saved_config_gives_the_same_cases(gemmscope, tmp_path):
    model = {"model_type": "deepseek_v3", "quantization_config": {"quant_method": "fbgemm_fp8"}}
    (tmp_path / "config.json").write_text(json.dumps(model))
    flags = ("--tokens", "1,100", "--largest", 9, "--output", "saved.json", "--format", "jsonl")
    first = gemmscope("shapes", "config.json", *flags)
    again = gemmscope("shapes", "saved.json", "--format", "jsonl")
    assert len(first.rows) == 18 and again.rows == first.rows and again.err == ""
    saved = json.loads((tmp_path / "saved.json").read_text())
    assert saved["benchmark_settings"] == {"cache": "weights"}
    assert (
        "also an input" in gemmscope("shapes", "saved.json", "--output", "saved.json", code=2).err
    )


@pytest.mark.parametrize(
    "command",
    [
        ("run", *BRIEF),
        ("roofline", "--target", "h100-sxm,b200"),
        ("shapes", "--dtype", "f32,bf16"),
    ],
)
def test_our_own_rows_are_no_list(gemmscope, shapes, tmp_path, command):
    (tmp_path / "l.csv").write_text(LIST)
    csv, jsonl = (gemmscope(*command, "l.csv", "--format", form).out for form in ("csv", "jsonl"))
    assert "shapes --output F.json" in shapes(csv, code=2).err
    assert "expected CSV" in shapes(jsonl, "--from", "list", code=2).err


@pytest.mark.parametrize("more", [(), ("--out-dtype", "f32")])
def test_dtype_retypes_a_saved_workload_as_it_does_the_workload(gemmscope, shapes, more):
    text = "M,N,K,dtype,b_dtype,out_dtype,scaling\n8,8,8,e4m3,e5m2,f16,row\n"
    shapes(text, "--output", "saved.json")
    flags = ("--dtype", "bf16", *more)
    again = gemmscope("shapes", "saved.json", "--format", "jsonl", *flags)
    assert again.rows == shapes(text, *flags).rows and again.row["scaling"] is None


@pytest.mark.parametrize("step", [{}, {"workload": "mine"}])
def test_dtype_leaves_the_other_keys_of_a_written_config(shapes, step):
    config = {"cases": [{"M.N.K": [8, 8, 8], "out_dtype": "f32", "scaling": "row", **step}]}
    row = shapes(json.dumps(config), "--dtype", "fp8").row
    assert (row["out_dtype"], row["scaling"]) == ("float32", "row")
