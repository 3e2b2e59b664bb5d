# Written by `make docs`. Change the tables in the source, not this.
function __gemmscope_command_is
    set -l command (commandline -opc)[2]
    contains -- "$command" run check peak soak timers roofline plan report compare fleet trace inspect devices configs shapes; or set command run
    test $command = $argv[1]
end
# Offers each choice after the earlier items of a list.
function __gemmscope_items
    set -l before (commandline -ct | string replace -r -- '^--[^=]*=' '' |
        string replace -r -- '[^,]*$' '')
    printf '%s\n' "$before"$argv
end
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a run -d 'verify and time GEMMs'
complete -c gemmscope -n '__gemmscope_command_is run' -a 'bake-off conformance conformance-gpu conformance-xla cpu-peers cpu-suite cubes full inference-suite llm-layers smoke' -d 'a bundled config'
complete -c gemmscope -n '__gemmscope_command_is run' -l shape -d 'row-major C[M,N] = A[M,K] B[K,N]. One size is a cube, and a size may be a range: 128..8192 doubles, and 128..1024:64 goes in steps of 64' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l batch -d 'products in one launch (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l tokens -d 'the tokens in a model\'s step (default: 1 in decode, else 4096); or top-k\'s rows of logits (default 1,64,4096)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l dtype -d 'float64, float32 (default), tfloat32, bfloat16, float16, int8, float8_e4m3fn, float8_e5m2, mxfp8, mxfp4, nvfp4' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is run' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is run' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is run' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is run' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is run' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is run' -l layout -d 'NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is run' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is run' -l lda -d 'elements from one stored row of A to the next' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l ldb -d 'elements from one stored row of B to the next' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l ldc -d 'elements from one stored row of C to the next' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is run' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is run' -l op -d 'gemm (default), grouped-gemm or topk-softmax' -x -a '(__gemmscope_items gemm grouped-gemm topk-softmax)'
complete -c gemmscope -n '__gemmscope_command_is run' -l experts -d 'top-k\'s logits in a row (default 128)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l topk -d 'the experts that top-k chooses (default 8)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l renormalize -d 'make top-k\'s chosen weights add up to 1'
complete -c gemmscope -n '__gemmscope_command_is run' -l groups -d 'the Bs, or experts, that share the M rows of a grouped GEMM' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l group-rows -d 'each group\'s rows, such as 5,0,3, in place of a routing' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l routing -d 'how rows are shared among the groups: random (default), even or skewed' -x -a '(__gemmscope_items random even skewed)'
complete -c gemmscope -n '__gemmscope_command_is run' -l experts-per-token -d 'route this many rows at a time, each to a different group (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l config -d 'a JSON config or the name of a bundled one, or a model, graph, profile, log or list of shapes' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l quick -d 'a short sweep sized for the device (the default)'
complete -c gemmscope -n '__gemmscope_command_is run' -l from -d 'what the file is, if its content does not tell: config, model, gguf, safetensors, onnx, stablehlo, hlo, torch, xla, cublaslt, hipblaslt, rocblas, tunableop, onednn, mkl, log or list' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l largest -d 'keep the N cases with the most FLOPs in all' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l rank -d 'which rank to read from a log of several, or all of them added up (default: the one with the most calls)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l step -d 'read one part of a profile: a step\'s number, an annotation, an XLA program, or a pattern such as \'decode*\'' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l tp -d 'split a model over N tensor-parallel devices, and take one\'s share (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l phase -d 'a model\'s phase: decode (default), prefill or train' -x -a '(__gemmscope_items decode prefill train)'
complete -c gemmscope -n '__gemmscope_command_is run' -l quantize -d 'a model as a checkpoint in that type would be, with its routers and lm_head left wide: fp8, int8, int4, nvfp4, mxfp4, q4_k...; fp8-w8a16 for weights alone' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l assume -d 'read a model of an unknown family as a Llama' -x -a '(__gemmscope_items llama)'
complete -c gemmscope -n '__gemmscope_command_is run' -l dim -d 'a symbolic size in an ONNX graph; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l device -d 'cpu, a NUMA node cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one present); all or cuda:all for all at once; local for this rank\'s own' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l provider -d 'native (default), openblas, blis, mkl, onednn, ggml, ggml-stored, numpy or cblas:PATH on a CPU; cublaslt (default), cublaslt-tuned, cublas, native, cutlass, triton:DIR or tilelang:DIR on CUDA; torch, jax, or your own ./LIBRARY.so or python:FILE.py:FUNCTION on either; xla (default) or stablehlo:PATH on the others. NAME@PATH takes a vendor\'s library from that file or folder. Several providers take turns. A profile or log also replays on its own library' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l timeout -d 'give up on a launch (default: 1m, and more for a large case)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l expect-devices -d 'fail unless N devices of the host work' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l pjrt-plugin -d 'the library behind --device pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l pjrt-option -d 'an option for the plugin\'s client; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l tpu-preset -d 'add the flags for peak speed to LIBTPU_INIT_ARGS' -x -a '(__gemmscope_items peak)'
complete -c gemmscope -n '__gemmscope_command_is run' -l precision -d 'default, high or highest: a TPU multiplies float32 in one, three or six bfloat16 passes' -x -a '(__gemmscope_items default high highest)'
complete -c gemmscope -n '__gemmscope_command_is run' -l shards -d 'split each product over N PJRT devices' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l shard -d 'the axis to split: m (default), n or k' -x -a '(__gemmscope_items m n k)'
complete -c gemmscope -n '__gemmscope_command_is run' -l dump -d 'save each PJRT program, its optimised HLO and its last profile' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l cuda-lib-dir -d 'take CUDA\'s libraries from this folder' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l kernel-module -d 'our CUDA kernels as built for another vendor\'s GPU; or none, to fill and check on the host' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l cores -d 'use only these cores of the CPU, such as 0-3,8' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l isa -d 'hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold onednn too' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l threads -d 'the threads (default: one for each core that may be used). A list, or a range such as 1..16, shows how the speed scales' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l timer -d 'host, event, trace or event-naive (default: the device\'s best)' -x -a '(__gemmscope_items host event trace event-naive)'
complete -c gemmscope -n '__gemmscope_command_is run' -l no-trace -d 'the same as --timer host'
complete -c gemmscope -n '__gemmscope_command_is run' -l max-time -d 'the longest to sample each case and provider (default 1s)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l seed -d 'the seed of the operands (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l candidate -d 'take this one of a provider\'s kernels (default: the fastest)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l cache -d 'cold (default) keeps all operands out of the cache, weights (the default for decode) keeps only B out, and warm lets all stay. A list compares them' -x -a '(__gemmscope_items cold warm weights)'
complete -c gemmscope -n '__gemmscope_command_is run' -l load -d 'on an NVIDIA GPU, burst (default) rests it before each short turn, and sustained times it after its clock has settled. Without this option, exact counts of launches run back to back' -x -a '(__gemmscope_items burst sustained)'
complete -c gemmscope -n '__gemmscope_command_is run' -l warmup -d 'exactly N untimed launches (default: by time)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l prof-iter -d 'exactly N timed launches (default: until the interval is tight)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l min-time -d 'sample at least that long, however tight the interval; for `compare`' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l single-launch -d 'launch each case once, check it and time nothing, for an outside profiler'
complete -c gemmscope -n '__gemmscope_command_is run' -l calibrate -d 'time the 24 shapes from whose rows --calibration predicts others'
complete -c gemmscope -n '__gemmscope_command_is run' -l gate -d 'fail if a provider is slower than the first, judged from their paired turns'
complete -c gemmscope -n '__gemmscope_command_is run' -l threshold -d 'with --gate, the change in time that matters (default 5%)' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l output -d 'rows (.jsonl, .csv) or a report (.html, .md, .svg); {host} and {rank} are filled in; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is run' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is run' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is run' -l version -d 'show the version'
complete -c gemmscope -n '__gemmscope_command_is run' -l csv -d 'the same as --output FILE.csv' -r
complete -c gemmscope -n '__gemmscope_command_is run' -l resume -d 'keep the rows that are in the outputs, or in FILE, and measure the rest'
complete -c gemmscope -n '__gemmscope_command_is run' -l print-kept -d 'with --format csv or jsonl, also print the rows that --resume keeps'
complete -c gemmscope -n '__gemmscope_command_is run' -l totals -d 'print each step\'s total on standard output, in place of the cases'
complete -c gemmscope -n '__gemmscope_command_is run' -l skip-benchmark -d 'only describe the hardware, in the report too'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a check -d 'test a kernel on awkward shapes, with no timing'
complete -c gemmscope -n '__gemmscope_command_is check' -a 'bake-off conformance conformance-gpu conformance-xla cpu-peers cpu-suite cubes full inference-suite llm-layers smoke' -d 'a bundled config'
complete -c gemmscope -n '__gemmscope_command_is check' -l device -d 'cpu, cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one present)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l provider -d 'native (default), openblas, blis, mkl, onednn, ggml, ggml-stored, numpy or cblas:PATH on a CPU; cublaslt (default), cublaslt-tuned, cublas, native, cutlass, triton:DIR or tilelang:DIR on CUDA; torch, jax, or your own ./LIBRARY.so or python:FILE.py:FUNCTION on either; xla (default) or stablehlo:PATH on the others. NAME@PATH takes a vendor\'s library from that file or folder. Several providers take turns. A profile or log also replays on its own library' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l timeout -d 'give up on a launch (default: 1m, and more for a large case)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l seed -d 'the seed of the operands (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l candidate -d 'check only this one of a provider\'s kernels (default: all)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l in-process -d 'load the provider into this process, where gdb sees it. A crash or a hang then ends the command'
complete -c gemmscope -n '__gemmscope_command_is check' -l shape -d 'check these shapes in place of the awkward ones' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l batch -d 'products in one launch (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l tokens -d 'the tokens in a model\'s step (default: 1 in decode, else 4096); or top-k\'s rows of logits (default 1,64,4096)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l dtype -d 'A\'s type (default: all that a library takes; float32 for a Python function)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is check' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is check' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is check' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is check' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is check' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is check' -l layout -d 'NN, NT, TN or TT (default: all four)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is check' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is check' -l lda -d 'elements from one stored row of A to the next' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l ldb -d 'elements from one stored row of B to the next' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l ldc -d 'elements from one stored row of C to the next' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is check' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is check' -l op -d 'gemm (default) or grouped-gemm' -x -a '(__gemmscope_items gemm grouped-gemm topk-softmax)'
complete -c gemmscope -n '__gemmscope_command_is check' -l groups -d 'the Bs, or experts, that share the M rows of a grouped GEMM' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l group-rows -d 'each group\'s rows, such as 5,0,3, in place of a routing' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l routing -d 'how rows are shared among the groups: random (default), even or skewed' -x -a '(__gemmscope_items random even skewed)'
complete -c gemmscope -n '__gemmscope_command_is check' -l experts-per-token -d 'route this many rows at a time, each to a different group (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l config -d 'a JSON config or the name of a bundled one, or a model, graph, profile, log or list of shapes' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l from -d 'what the file is, if its content does not tell: config, model, gguf, safetensors, onnx, stablehlo, hlo, torch, xla, cublaslt, hipblaslt, rocblas, tunableop, onednn, mkl, log or list' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l largest -d 'keep the N cases with the most FLOPs in all' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l rank -d 'which rank to read from a log of several, or all of them added up (default: the one with the most calls)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l step -d 'read one part of a profile: a step\'s number, an annotation, an XLA program, or a pattern such as \'decode*\'' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l tp -d 'split a model over N tensor-parallel devices, and take one\'s share (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l phase -d 'a model\'s phase: decode (default), prefill or train' -x -a '(__gemmscope_items decode prefill train)'
complete -c gemmscope -n '__gemmscope_command_is check' -l quantize -d 'a model as a checkpoint in that type would be, with its routers and lm_head left wide: fp8, int8, int4, nvfp4, mxfp4, q4_k...; fp8-w8a16 for weights alone' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l assume -d 'read a model of an unknown family as a Llama' -x -a '(__gemmscope_items llama)'
complete -c gemmscope -n '__gemmscope_command_is check' -l dim -d 'a symbolic size in an ONNX graph; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l pjrt-plugin -d 'the library behind --device pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l pjrt-option -d 'an option for the plugin\'s client; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l tpu-preset -d 'add the flags for peak speed to LIBTPU_INIT_ARGS' -x -a '(__gemmscope_items peak)'
complete -c gemmscope -n '__gemmscope_command_is check' -l precision -d 'default, high or highest: a TPU multiplies float32 in one, three or six bfloat16 passes' -x -a '(__gemmscope_items default high highest)'
complete -c gemmscope -n '__gemmscope_command_is check' -l cuda-lib-dir -d 'take CUDA\'s libraries from this folder' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l kernel-module -d 'our CUDA kernels as built for another vendor\'s GPU; or none, to fill and check on the host' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l threads -d 'the threads on a CPU (default: one for each core that may be used)' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l cores -d 'use only these cores of the CPU, such as 0-3,8' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l isa -d 'hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold onednn too' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l output -d 'rows (.jsonl, .csv); repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is check' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is check' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is check' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is check' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a peak -d 'search for the highest rate that a device really reaches'
complete -c gemmscope -n '__gemmscope_command_is peak' -l duration -d 'how long the whole search lasts, shared among the types (default 1m)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l min-tflops -d 'a device that sustains less is slow' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l dtype -d 'as for `run` (default: float32 on a CPU, else bfloat16)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is peak' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l layout -d 'NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is peak' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is peak' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l device -d 'cpu, a NUMA node cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one present); all or cuda:all for all at once; local for this rank\'s own' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l provider -d 'one provider, as for `run`' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l timeout -d 'give up on a launch (default: 1m, and more for a large case)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l expect-devices -d 'fail unless N devices of the host work' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l pjrt-plugin -d 'the library behind --device pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l pjrt-option -d 'an option for the plugin\'s client; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l tpu-preset -d 'add the flags for peak speed to LIBTPU_INIT_ARGS' -x -a '(__gemmscope_items peak)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l precision -d 'default, high or highest: a TPU multiplies float32 in one, three or six bfloat16 passes' -x -a '(__gemmscope_items default high highest)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l cuda-lib-dir -d 'take CUDA\'s libraries from this folder' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l kernel-module -d 'our CUDA kernels as built for another vendor\'s GPU; or none, to fill and check on the host' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l threads -d 'the threads on a CPU (default: one for each core that may be used)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l cores -d 'use only these cores of the CPU, such as 0-3,8' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l isa -d 'hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold onednn too' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l timer -d 'event (CUDA\'s default) or host' -x -a '(__gemmscope_items host event trace event-naive)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l cache -d 'warm (default), cold, or weights (only B is cold)' -x -a '(__gemmscope_items cold warm weights)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l seed -d 'the seed of the operands (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l output -d 'rows (.jsonl, .csv); {host} and {rank} are filled in; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is peak' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is peak' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is peak' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a soak -d 'hold a device at full load, and check its outputs'
complete -c gemmscope -n '__gemmscope_command_is soak' -l duration -d 'how long the load lasts (default 1m)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l interval -d 'the time between rows (default: a tenth of the duration, from 1s to 10s)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l min-tflops -d 'a device that sustains less is slow' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l shape -d 'the one GEMM (default: a cube sized for the device)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l batch -d 'products in one launch (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l dtype -d 'as for `run` (default: float32 on a CPU, else bfloat16)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is soak' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l layout -d 'NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is soak' -l lda -d 'elements from one stored row of A to the next' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l ldb -d 'elements from one stored row of B to the next' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l ldc -d 'elements from one stored row of C to the next' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is soak' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l op -d 'gemm (default) or grouped-gemm' -x -a '(__gemmscope_items gemm grouped-gemm topk-softmax)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l groups -d 'the Bs, or experts, that share the M rows of a grouped GEMM' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l group-rows -d 'each group\'s rows, such as 5,0,3, in place of a routing' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l routing -d 'how rows are shared among the groups: random (default), even or skewed' -x -a '(__gemmscope_items random even skewed)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l experts-per-token -d 'route this many rows at a time, each to a different group (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l device -d 'cpu, a NUMA node cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one present); all or cuda:all for all at once; local for this rank\'s own' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l provider -d 'one provider, as for `run`' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l timeout -d 'give up on a launch (default: 1m, and more for a large case)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l expect-devices -d 'fail unless N devices of the host work' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l pjrt-plugin -d 'the library behind --device pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l pjrt-option -d 'an option for the plugin\'s client; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l tpu-preset -d 'add the flags for peak speed to LIBTPU_INIT_ARGS' -x -a '(__gemmscope_items peak)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l precision -d 'default, high or highest: a TPU multiplies float32 in one, three or six bfloat16 passes' -x -a '(__gemmscope_items default high highest)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l cuda-lib-dir -d 'take CUDA\'s libraries from this folder' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l kernel-module -d 'our CUDA kernels as built for another vendor\'s GPU; or none, to fill and check on the host' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l threads -d 'the threads on a CPU (default: one for each core that may be used)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l cores -d 'use only these cores of the CPU, such as 0-3,8' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l isa -d 'hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold onednn too' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l timer -d 'event (CUDA\'s default) or host' -x -a '(__gemmscope_items host event trace event-naive)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l cache -d 'warm, cold, or weights (only B is cold). The default is warm, except on CUDA, where it is cold and cycles through most of the GPU\'s memory' -x -a '(__gemmscope_items cold warm weights)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l seed -d 'the seed of the operands (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l candidate -d 'take this one of a provider\'s kernels (default: the fastest)' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l output -d 'rows (.jsonl, .csv); {host} and {rank} are filled in; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is soak' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is soak' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is soak' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a timers -d 'compare the timers on the same kernels'
complete -c gemmscope -n '__gemmscope_command_is timers' -l shape -d 'the GEMMs (default: cubes sized for the device)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l batch -d 'products in one launch (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l tokens -d 'the rows of logits in the top-k softmaxes (default: sized for the device)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l dtype -d 'float64, float32 (default), tfloat32, bfloat16, float16, int8, float8_e4m3fn, float8_e5m2, mxfp8, mxfp4, nvfp4' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is timers' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l layout -d 'NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is timers' -l lda -d 'elements from one stored row of A to the next' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l ldb -d 'elements from one stored row of B to the next' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l ldc -d 'elements from one stored row of C to the next' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is timers' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l experts -d 'top-k\'s logits in a row (default 128)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l topk -d 'the experts that top-k chooses (default 8)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l renormalize -d 'make top-k\'s chosen weights add up to 1'
complete -c gemmscope -n '__gemmscope_command_is timers' -l device -d 'cpu, cpu:N, cuda:N, tpu:N or pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l provider -d 'the provider that runs the GEMMs' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l timeout -d 'give up on a launch (default: 1m, and more for a large case)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l pjrt-plugin -d 'the library behind --device pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l pjrt-option -d 'an option for the plugin\'s client; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l tpu-preset -d 'add the flags for peak speed to LIBTPU_INIT_ARGS' -x -a '(__gemmscope_items peak)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l precision -d 'default, high or highest: a TPU multiplies float32 in one, three or six bfloat16 passes' -x -a '(__gemmscope_items default high highest)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l cuda-lib-dir -d 'take CUDA\'s libraries from this folder' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l kernel-module -d 'our CUDA kernels as built for another vendor\'s GPU; or none, to fill and check on the host' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l threads -d 'the threads on a CPU (default: one for each core that may be used)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l cores -d 'use only these cores of the CPU, such as 0-3,8' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l isa -d 'hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold onednn too' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l no-trace -d 'leave out the trace timer, as is needed under another profiler'
complete -c gemmscope -n '__gemmscope_command_is timers' -l cache -d 'warm (default), cold, or weights (only B is cold)' -x -a '(__gemmscope_items cold warm weights)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l max-time -d 'the longest to sample each case and timer (default 0.3s)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l seed -d 'the seed of the operands (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l trace -d 'add a column from a profiler\'s export of the same run' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l where -d 'which of the export\'s events are the device\'s, if it does not say' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l output -d 'rows (.jsonl, .csv); {host} and {rank} are filled in; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is timers' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is timers' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is timers' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a roofline -d 'predict GEMM times, or rank a profile\'s lost time'
complete -c gemmscope -n '__gemmscope_command_is roofline' -a 'bake-off conformance conformance-gpu conformance-xla cpu-peers cpu-suite cubes full inference-suite llm-layers smoke' -d 'a bundled config'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l target -d 'such as h100-sxm or tpu-v6e; `devices --known` lists them (default: a profile\'s own device)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l calibration -d 'take a device\'s expected times from the rows that `run --calibrate` measured on it' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l precision -d 'default, high or highest: the bfloat16 passes of float32 on a TPU' -x -a '(__gemmscope_items default high highest)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l shards -d 'split each product over N devices' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l shard -d 'the axis to split: m (default), n or k' -x -a '(__gemmscope_items m n k)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l network -d 'each device\'s rate beyond its own links: 400Gb/s (default), 50GB/s...' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l shape -d 'row-major C[M,N] = A[M,K] B[K,N]. One size is a cube, and a size may be a range: 128..8192 doubles, and 128..1024:64 goes in steps of 64' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l batch -d 'products in one launch (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l tokens -d 'the tokens in a model\'s step (default: 1 in decode, else 4096); or top-k\'s rows of logits (default 1,64,4096)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l dtype -d 'float64, float32 (default), tfloat32, bfloat16, float16, int8, float8_e4m3fn, float8_e5m2, mxfp8, mxfp4, nvfp4' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l layout -d 'NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l lda -d 'elements from one stored row of A to the next' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l ldb -d 'elements from one stored row of B to the next' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l ldc -d 'elements from one stored row of C to the next' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l op -d 'gemm (default), grouped-gemm or topk-softmax' -x -a '(__gemmscope_items gemm grouped-gemm topk-softmax)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l experts -d 'top-k\'s logits in a row (default 128)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l topk -d 'the experts that top-k chooses (default 8)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l renormalize -d 'make top-k\'s chosen weights add up to 1'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l groups -d 'the Bs, or experts, that share the M rows of a grouped GEMM' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l group-rows -d 'each group\'s rows, such as 5,0,3, in place of a routing' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l routing -d 'how rows are shared among the groups: random (default), even or skewed' -x -a '(__gemmscope_items random even skewed)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l experts-per-token -d 'route this many rows at a time, each to a different group (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l config -d 'a JSON config or the name of a bundled one, or a model, graph, profile, log or list of shapes' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l quick -d 'the short sweep that `run` has on an accelerator (the default)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l from -d 'what the file is, if its content does not tell: config, model, gguf, safetensors, onnx, stablehlo, hlo, torch, xla, cublaslt, hipblaslt, rocblas, tunableop, onednn, mkl, log or list' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l largest -d 'keep the N cases with the most FLOPs in all' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l rank -d 'which rank to read from a log of several, or all of them added up (default: the one with the most calls)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l step -d 'read one part of a profile: a step\'s number, an annotation, an XLA program, or a pattern such as \'decode*\'' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l tp -d 'split a model over N tensor-parallel devices, and take one\'s share (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l phase -d 'a model\'s phase: decode (default), prefill or train' -x -a '(__gemmscope_items decode prefill train)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l quantize -d 'a model as a checkpoint in that type would be, with its routers and lm_head left wide: fp8, int8, int4, nvfp4, mxfp4, q4_k...; fp8-w8a16 for weights alone' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l assume -d 'read a model of an unknown family as a Llama' -x -a '(__gemmscope_items llama)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l dim -d 'a symbolic size in an ONNX graph; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l output -d 'rows (.jsonl, .csv), or a workload\'s totals (.html, .md); repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is roofline' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l version -d 'show the version'
complete -c gemmscope -n '__gemmscope_command_is roofline' -l totals -d 'print each step\'s total on standard output, in place of the cases'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a plan -d 'choose a device, type and batch size to serve a model'
complete -c gemmscope -n '__gemmscope_command_is plan' -l config -d 'a Hugging Face config.json, or its folder' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l target -d 'such as h100, b200 or tpu-v6e; `devices --known` lists them' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l price -d 'what an hour of a whole chip costs you; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l tp -d 'the devices that share one copy of the model (default: powers of two that hold it)' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l quantize -d 'checkpoint, bf16, fp8, int8, int4, nvfp4, mxfp4, fp8-w8a16... (default: the checkpoint, and the narrower types that each device multiplies in)' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l kv-dtype -d 'the KV cache\'s type (default: fp8 beside quantised weights, else the model\'s own)' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l network -d 'each device\'s rate beyond its own links: 400Gb/s (default), 50GB/s...' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l calibration -d 'take a device\'s expected times from the rows that `run --calibrate` measured on it' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l assume -d 'read a model of an unknown family as a Llama' -x -a '(__gemmscope_items llama)'
complete -c gemmscope -n '__gemmscope_command_is plan' -l sequences -d 'the requests in flight (default: powers of two, and the most that fit, up to 1024)' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l prompt-tokens -d 'the length of each prompt (default 1024)' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l output-tokens -d 'the length of each answer (default 1024)' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l max-tpot -d 'the longest time per output token that will do' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l output -d 'a page (.html, .md) or rows (.jsonl, .csv); repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is plan' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is plan' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is plan' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is plan' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a report -d 'turn result files into a page with charts'
complete -c gemmscope -n '__gemmscope_command_is report' -l device-table -d 'peaks for rows that have none' -r
complete -c gemmscope -n '__gemmscope_command_is report' -l output -d '.html, .md, or .svg for the roofline alone; repeatable (default: Markdown on standard output)' -r
complete -c gemmscope -n '__gemmscope_command_is report' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is report' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is report' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a compare -d 'say which cases have become slower or faster'
complete -c gemmscope -n '__gemmscope_command_is compare' -l threshold -d 'the change in time that matters (default 5%)' -r
complete -c gemmscope -n '__gemmscope_command_is compare' -l drift -d 'how far your repeats of a run differ (default 5% for a net ratio, else 8%)' -r
complete -c gemmscope -n '__gemmscope_command_is compare' -l force -d 'compare across timers, cache modes, math, providers and settings'
complete -c gemmscope -n '__gemmscope_command_is compare' -l output -d '.md, .html, .xml (JUnit), .jsonl or .csv; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is compare' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is compare' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is compare' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is compare' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a fleet -d 'find the slow, wrong and missing among many devices'
complete -c gemmscope -n '__gemmscope_command_is fleet' -l threshold -d 'a device further below its peers\' median is slow (default 5%)' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l min-tflops -d 'a device under this rate in its soak, or else its peak, or else its fastest case, is slow' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l dtype -d 'the one type that --min-tflops is for, if the rows have several' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is fleet' -l expect-hosts -d 'the hosts that must have results: names, an MPI hostfile, or Slurm ranges such as node[01-64]' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l expect-devices -d 'the devices on each host; any that a host lacks are missing' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l expect-soak -d 'a device that has not finished a soak that long is missing' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l customer -d 'who accepts the hardware (default: left blank, to fill in)' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l supplier -d 'who delivers it' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l order -d 'the order or contract that the test is for' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l output -d '.html, .md, .jsonl or .csv; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is fleet' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is fleet' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is fleet' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is fleet' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a trace -d 'read device times out of a profiler\'s file'
complete -c gemmscope -n '__gemmscope_command_is trace' -l match -d 'time the ops with TEXT in their name, tf_op or op path' -r
complete -c gemmscope -n '__gemmscope_command_is trace' -l where -d 'time the ops with TEXT in that stat, or in device, line, cat or name; with ==, as its whole value; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is trace' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is trace' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is trace' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a inspect -d 'say which instructions compiled kernels use'
complete -c gemmscope -n '__gemmscope_command_is inspect' -l kernel -d 'only the kernel of that name, or else those with NAME in their name' -r
complete -c gemmscope -n '__gemmscope_command_is inspect' -l arch -d 'only code for that architecture, such as sm_90 (with sm_90a) or gfx942' -r
complete -c gemmscope -n '__gemmscope_command_is inspect' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is inspect' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is inspect' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a devices -d 'this machine\'s devices, peaks and providers'
complete -c gemmscope -n '__gemmscope_command_is devices' -l device -d 'cpu, cpu:N, cuda:N, tpu:N or pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l provider -d 'native (default), openblas, blis, mkl, onednn, ggml, ggml-stored, numpy or cblas:PATH on a CPU; cublaslt (default), cublaslt-tuned, cublas, native, cutlass, triton:DIR or tilelang:DIR on CUDA; torch, jax, or your own ./LIBRARY.so or python:FILE.py:FUNCTION on either; xla (default) or stablehlo:PATH on the others. NAME@PATH takes a vendor\'s library from that file or folder. Several providers take turns. A profile or log also replays on its own library' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l device-table -d 'add to the table of peaks, or override it, from CSV or JSON' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l timeout -d 'give up on a launch (default: 1m, and more for a large case)' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l known -d 'list the table of peaks, and not the devices that are here'
complete -c gemmscope -n '__gemmscope_command_is devices' -l pjrt-plugin -d 'the library behind --device pjrt:N' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l pjrt-option -d 'an option for the plugin\'s client; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l tpu-preset -d 'add the flags for peak speed to LIBTPU_INIT_ARGS' -x -a '(__gemmscope_items peak)'
complete -c gemmscope -n '__gemmscope_command_is devices' -l cuda-lib-dir -d 'take CUDA\'s libraries from this folder' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l kernel-module -d 'our CUDA kernels as built for another vendor\'s GPU; or none, to fill and check on the host' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l threads -d 'the threads on a CPU (default: one for each core that may be used)' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l cores -d 'use only these cores of the CPU, such as 0-3,8' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l isa -d 'hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold onednn too' -r
complete -c gemmscope -n '__gemmscope_command_is devices' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is devices' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is devices' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a configs -d 'the bundled sweeps, which run by name'
complete -c gemmscope -n '__gemmscope_command_is configs' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is configs' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is configs' -l version -d 'show the version'
complete -c gemmscope -n 'test (count (commandline -opc)) = 1' -f -a shapes -d 'the GEMMs of a model, profile, log or config'
complete -c gemmscope -n '__gemmscope_command_is shapes' -a 'bake-off conformance conformance-gpu conformance-xla cpu-peers cpu-suite cubes full inference-suite llm-layers smoke' -d 'a bundled config'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l shape -d 'row-major C[M,N] = A[M,K] B[K,N]. One size is a cube, and a size may be a range: 128..8192 doubles, and 128..1024:64 goes in steps of 64' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l batch -d 'products in one launch (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l tokens -d 'the tokens in a model\'s step (default: 1 in decode, else 4096); or top-k\'s rows of logits (default 1,64,4096)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l dtype -d 'float64, float32 (default), tfloat32, bfloat16, float16, int8, float8_e4m3fn, float8_e5m2, mxfp8, mxfp4, nvfp4' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l b-dtype -d 'B\'s type, if it is not A\'s. Beside a 16- or 32-bit A it may also be int4, q8_0, q4_0, q4_k or q6_k' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l out-dtype -d 'C\'s type (default: A\'s; int32 for int8; bfloat16 for narrower)' -x -a '(__gemmscope_items float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l scaling -d 'the scales of FP8: tensor (default), row or block128' -x -a '(__gemmscope_items none tensor row block128 block32 block16)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l fast-accum -d 'sum FP8 products faster, in fewer bits'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l group-size -d 'the k that share a scale and zero point in int4 or int8 weights (default 128); channel for all of K; none for int8 without scales' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l act-quant -d 'none (default), or int8: beside quantised weights, a launch may quantise A' -x -a '(__gemmscope_items none int8)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l layout -d 'NN, NT, TN or TT; T is stored transposed (default: NN, or NT where the type needs it)' -x -a '(__gemmscope_items NN NT TN TT)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l packed -d 'prepare B once, untimed, in the provider\'s own layout'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l lda -d 'elements from one stored row of A to the next' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l ldb -d 'elements from one stored row of B to the next' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l ldc -d 'elements from one stored row of C to the next' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l pad -d 'unused elements after each stored row of A, B and C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l alpha -d 'C = activation(alpha A B + beta C + bias) (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l beta -d 'add this multiple of the old C (default 0)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l bias -d 'add a vector of N values to every row; --bias=false takes off a workload\'s'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l activation -d 'none (default), relu, gelu, silu, or swiglu, which gives C N/2 columns' -x -a '(__gemmscope_items none relu gelu silu swiglu)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l op -d 'gemm (default), grouped-gemm or topk-softmax' -x -a '(__gemmscope_items gemm grouped-gemm topk-softmax)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l experts -d 'top-k\'s logits in a row (default 128)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l topk -d 'the experts that top-k chooses (default 8)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l renormalize -d 'make top-k\'s chosen weights add up to 1'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l groups -d 'the Bs, or experts, that share the M rows of a grouped GEMM' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l group-rows -d 'each group\'s rows, such as 5,0,3, in place of a routing' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l routing -d 'how rows are shared among the groups: random (default), even or skewed' -x -a '(__gemmscope_items random even skewed)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l experts-per-token -d 'route this many rows at a time, each to a different group (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l config -d 'a JSON config or the name of a bundled one, or a model, graph, profile, log or list of shapes' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l from -d 'what the file is, if its content does not tell: config, model, gguf, safetensors, onnx, stablehlo, hlo, torch, xla, cublaslt, hipblaslt, rocblas, tunableop, onednn, mkl, log or list' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l largest -d 'keep the N cases with the most FLOPs in all' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l rank -d 'which rank to read from a log of several, or all of them added up (default: the one with the most calls)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l step -d 'read one part of a profile: a step\'s number, an annotation, an XLA program, or a pattern such as \'decode*\'' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l tp -d 'split a model over N tensor-parallel devices, and take one\'s share (default 1)' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l phase -d 'a model\'s phase: decode (default), prefill or train' -x -a '(__gemmscope_items decode prefill train)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l quantize -d 'a model as a checkpoint in that type would be, with its routers and lm_head left wide: fp8, int8, int4, nvfp4, mxfp4, q4_k...; fp8-w8a16 for weights alone' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l assume -d 'read a model of an unknown family as a Llama' -x -a '(__gemmscope_items llama)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l dim -d 'a symbolic size in an ONNX graph; repeatable' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l output -d 'a .json config that gives the same cases' -r
complete -c gemmscope -n '__gemmscope_command_is shapes' -l overwrite -d 'discard an existing output (default: keep it as NAME.~N~)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l format -d 'what goes to standard output: table (default), csv or jsonl' -x -a '(__gemmscope_items table csv jsonl)'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l help -d 'show the command\'s options'
complete -c gemmscope -n '__gemmscope_command_is shapes' -l version -d 'show the version'
