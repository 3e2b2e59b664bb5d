# For scripts/bench. The input is the rows of its runs, each with its run's name as `run`.
def run_of($path): $path | split("/")[-1] | rtrimstr(".jsonl");
def fixed(digits):
  if . == null then "-" else
    pow(10; digits) as $scale | (. * $scale | round) as $whole
    | "\($whole / $scale | floor).\($whole % $scale + $scale | tostring | .[1:])"
  end;
def inverse: if . then 1 / . else null end;
def is_grouped: .op == "grouped-gemm";
def is_weight_only: (.b_dtype // .dtype) != .dtype;
def to_output:
  if (.out_dtype // .dtype) == .dtype or .dtype == "int8" then "" else " to \(.out_dtype)" end;
def types: .dtype + if is_weight_only then " x \(.b_dtype)" else "" end;
def name:
  [ types + to_output, "\(.m)x\(.n)x\(.k)", .layout, (.activation | select(. and . != "none")),
    (select(is_grouped) | "in \(.groups) groups") ] | join(" ");
def case_of: [.run, .dtype, .b_dtype, .out_dtype, .op, .activation, .layout, .batch, .n, .k, .m, name];
def family: if is_grouped then "grouped" elif is_weight_only then "weight-only" else "plain" end;
def line: "| \(join(" | ")) |";
def contender: .provider + if .handicap then " (\(.handicap))" else "" end;
def verdict(met): if met then "met" else "missed" end;

def is_large_cube: .run == "warm" and .m >= 1024 and .m == .n and .m == .k;
# Nothing feeds the tile unit at its peak, so there the best peer is the target.
def on_amx: .kernel // "" | contains("_amx");

def of_roof($group; $least):
  {group: "\($group): share of the roofline", least: $least, percent: .roofline_percent,
   against: (if .bound == "memory" then "streaming read" else .peak_basis end)};

def inference_target:
  if is_grouped then empty
  elif .m == 1 or .m == 4 then
    {group: "Inference, \(family), M=\(.m): share of the streaming read", least: 90,
     percent: (if .peak_gbps then 100 * .bandwidth_gbps / .peak_gbps else null end)}
  elif .m == 16 or .m == 64 then of_roof("Inference, \(family), M=\(.m)"; 80)
  elif .m == 512 and family == "plain" and (on_amx | not) then
    {group: "Inference, plain, M=512: share of the peak", least: 92, percent: .mfu_percent, against: .peak_basis}
  else empty
  end;

def share_target:
  if .run == "inference" then inference_target
  elif is_large_cube and (on_amx | not) then of_roof("Cubes from 1024, warm"; 92)
  elif .run != "cold" then empty
  else "M=\(.m) \(.layout)" as $group
    | of_roof("\($group), cold"; {"M=1 NT": 90, "M=1 NN": 85, "M=16 NT": 80, "M=16 NN": 65}[$group] // empty)
  end;

# `native` against the fastest other provider, for each case of each run.
def pairs:
  [ map(select(.provider)) | group_by(case_of)[]
    | (map(select(.status == "ok" and .baseline == "native")) | max_by(.speedup)) as $peer
    | .[] | select(.provider == "native")
    | . + {peer: ($peer | if . then contender else null end), ratio: ($peer.speedup | inverse),
           low: ($peer.speedup_high | inverse), high: ($peer.speedup_low | inverse)} ];

def with_interval(digits):
  "\(.ratio | fixed(digits)) (\(.low | fixed(digits)) to \(.high | fixed(digits)))";
def with_interval: with_interval(2);

def peer_table:
  "| Peer | Version | Kernels |", "|---|---|---|",
  ( map(select(.provider != "native" and .status == "ok")) | group_by(contender)[]
    | [(.[0] | contender), .[0].versions.library // "-", (map(.kernel) | unique | join(", "))] | line );

def case_table:
  "| Case | Run | Kernel | GFLOPS | Of the roofline | Best peer | native / peer |",
  "|---|---|---|--:|--:|---|---|",
  ( .[] | [name, .run] + if .status != "ok" then [.status, "-", "-", "-", "-"] else
      [.kernel, (.tflops * 1000 | fixed(1)),
       if .roofline_percent then "\(.roofline_percent | round)%" else "-" end, .peer // "none",
       if .peer then with_interval else "-" end]
    end | line );

# The cases' errors are taken as independent.
def geometric_mean:
  length as $count | (map(.ratio | log) | add / $count) as $mean
  | def reach(bound): map(pow(bound / .ratio | log; 2)) | add | sqrt / $count;
    {ratio: ($mean | exp)} + if any(.low == null) then {} else
      {low: ($mean - reach(.low) | exp), high: ($mean + reach(.high) | exp)} end;

# One slow peer for one type can make a mean, so each type's own mean is shown beside it.
def mean_target($measure; $least):
  length as $all | map(select(.peer))
  | if $all == 0 then empty
    elif . == [] then [$measure, ($least | fixed(2)), "-", "no peer ran", "unknown"]
    else (group_by(types) | map("\(.[0] | types) \(geometric_mean.ratio | fixed(2))") | join(", ")) as $means
      | "\(length) of \($all): \($means)" as $cases | geometric_mean
      | [$measure, ($least | fixed(2)), with_interval(3), $cases, verdict(.ratio >= $least)]
    end;

# `judged` is the figure of a case that must reach the target.
def worst_target($measure; $least; judged):
  map(select(.peer)) | "\(map(select(judged >= $least)) | length) of \(length) meet it" as $count
  | min_by(judged) // empty
  | [$measure, ($least | fixed(2)), with_interval, "\($count); worst: \(name)", verdict(judged >= $least)];

def in_run($run): map(select(.run == $run));

def peer_targets:
  ( in_run("inference")
    | ( (["plain", 1.15], ["weight-only", 1.5], ["grouped", 1.3]) as [$family, $least]
        | map(select(family == $family)) | mean_target("Inference, \($family): mean over the best peer"; $least) ),
      worst_target("Inference: top of each case's interval"; 0.97; .high // .ratio) ),
  ( ("warm", "cold") as $run | in_run($run)
    | mean_target("CPU suite, \($run): mean over the best peer"; 1.3),
      worst_target("CPU suite, \($run): each case"; 0.95; .ratio),
      (map(select(is_large_cube and on_amx)) | worst_target("CPU suite, \($run): each cube on AMX"; 1; .ratio)) ),
  (in_run("odd") | worst_target("Odd shapes: each case"; 0.8; .ratio));

def share_targets:
  map(select(.status == "ok" and .batch == 1) | . + share_target | select(.percent))
  | group_by([.run != "inference", -.least, .m * (if .run == "warm" then 0 else 1 end), .group])[]
  | "\(map(select(.percent >= .least)) | length) of \(length) meet it" as $count | min_by(.percent)
  | def percent_at(us): if us then .percent * .time_us / us else null end | fixed(1);
    [.group, "\(.least)%",
     "\(percent_at(.time_us))% (\(percent_at(.ci_high_us)) to \(percent_at(.ci_low_us)))",
     "\($count); worst: \(name)\(if .against then ", against \(.against)" else "" end)",
     verdict(.percent >= .least)];

def case_tables: "", peer_table, "", (pairs | case_table);

def tables:
  pairs as $pairs | ($pairs | map(select(.status != "ok")) | length) as $lost
  | case_tables, "",
    "| Measure | Target | Reached (95% interval in this run) | Cases | Verdict |", "|---|--:|---|---|---|",
    ( ($pairs | peer_targets), ($pairs | share_targets)
      | if $lost > 0 then .[-1] = "void: native has no figure for \($lost)" else . end | line );
