# For scripts/bench: a config of 100 shapes that nobody tuned for, and two that once were slow.

# Park and Miller's generator, whose products a double holds exactly. Gives numbers in [0, 1).
def draws($seed):
  foreach range(infinite) as $i ($seed % 2147483646 + 1; . * 48271 | fmod(.; 2147483647);
                                 select($i >= 4) / 2147483647);

def choose($draw): .[$draw * length | floor];

# Each size is as likely to lie in one octave as in another, up to 2^21. A shape is dropped if a
# matrix has over 2^23 elements, or the product over 2^30 multiplications.
def odd_case:
  . as $draws | (.[:3] | map(pow(2; 21 * .) | floor)) as [$m, $n, $k]
  | select(([$m * $n, $m * $k, $n * $k] | max) <= pow(2; 23) and $m * $n * $k <= pow(2; 30))
  | {M: $m, N: $n, K: $k, layout: (["NN", "NT", "TN", "TT"] | choose($draws[3])),
     dtype: (["float32", "float32", "float64", "bfloat16", "int8"] | choose($draws[4]))};

def odd_shapes($seed):
  [limit(10000; draws($seed))] as $draws
  | [range(0; $draws | length; 5) | $draws[.:. + 5] | odd_case]
  | reduce .[] as $case ([]; if length < 100 and index([$case]) == null then . + [$case] else . end)
  | {cases: (. + [{M: 2073600, N: 3, K: 3}, {M: 32, N: 1, K: 1} | {dtype: "float32", layout: "NN"} + .])};
