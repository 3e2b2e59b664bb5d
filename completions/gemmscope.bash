# shellcheck shell=bash
# Written by `make docs`. Change the tables in the source, not this.
_gemmscope() {
    local word=$2 previous=$3 command=run words
    # Bash makes three words of --flag=value.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    local commands="run check peak soak timers roofline plan report compare fleet trace inspect devices configs shapes"
    [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}
    case $command in
    run) words="--shape --batch --tokens --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --lda --ldb --ldc --pad --alpha --beta --bias --activation --op --experts --topk --renormalize --groups --group-rows --routing --experts-per-token --config --quick --from --largest --rank --step --tp --phase --quantize --assume --dim --device --provider --device-table --timeout --expect-devices --pjrt-plugin --pjrt-option --tpu-preset --precision --shards --shard --dump --cuda-lib-dir --kernel-module --cores --isa --threads --timer --no-trace --max-time --seed --candidate --cache --load --warmup --prof-iter --min-time --single-launch --calibrate --gate --threshold --output --overwrite --format --help --version --csv --resume --print-kept --totals --skip-benchmark" ;;
    check) words="--device --provider --timeout --seed --candidate --in-process --shape --batch --tokens --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --lda --ldb --ldc --pad --alpha --beta --bias --activation --op --groups --group-rows --routing --experts-per-token --config --from --largest --rank --step --tp --phase --quantize --assume --dim --pjrt-plugin --pjrt-option --tpu-preset --precision --cuda-lib-dir --kernel-module --threads --cores --isa --output --overwrite --format --help --version" ;;
    peak) words="--duration --min-tflops --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --pad --alpha --beta --bias --activation --device --provider --device-table --timeout --expect-devices --pjrt-plugin --pjrt-option --tpu-preset --precision --cuda-lib-dir --kernel-module --threads --cores --isa --timer --cache --seed --output --overwrite --format --help --version" ;;
    soak) words="--duration --interval --min-tflops --shape --batch --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --lda --ldb --ldc --pad --alpha --beta --bias --activation --op --groups --group-rows --routing --experts-per-token --device --provider --device-table --timeout --expect-devices --pjrt-plugin --pjrt-option --tpu-preset --precision --cuda-lib-dir --kernel-module --threads --cores --isa --timer --cache --seed --candidate --output --overwrite --format --help --version" ;;
    timers) words="--shape --batch --tokens --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --lda --ldb --ldc --pad --alpha --beta --bias --activation --experts --topk --renormalize --device --provider --device-table --timeout --pjrt-plugin --pjrt-option --tpu-preset --precision --cuda-lib-dir --kernel-module --threads --cores --isa --no-trace --cache --max-time --seed --trace --where --output --overwrite --format --help --version" ;;
    roofline) words="--target --device-table --calibration --precision --shards --shard --network --shape --batch --tokens --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --lda --ldb --ldc --pad --alpha --beta --bias --activation --op --experts --topk --renormalize --groups --group-rows --routing --experts-per-token --config --quick --from --largest --rank --step --tp --phase --quantize --assume --dim --output --overwrite --format --help --version --totals" ;;
    plan) words="--config --target --price --tp --quantize --kv-dtype --network --device-table --calibration --assume --sequences --prompt-tokens --output-tokens --max-tpot --output --overwrite --format --help --version" ;;
    report) words="--device-table --output --overwrite --help --version" ;;
    compare) words="--threshold --drift --force --output --overwrite --format --help --version" ;;
    fleet) words="--threshold --min-tflops --dtype --expect-hosts --expect-devices --expect-soak --customer --supplier --order --output --overwrite --format --help --version" ;;
    trace) words="--match --where --format --help --version" ;;
    inspect) words="--kernel --arch --format --help --version" ;;
    devices) words="--device --provider --device-table --timeout --known --pjrt-plugin --pjrt-option --tpu-preset --cuda-lib-dir --kernel-module --threads --cores --isa --format --help --version" ;;
    configs) words="--format --help --version" ;;
    shapes) words="--shape --batch --tokens --dtype --b-dtype --out-dtype --scaling --fast-accum --group-size --act-quant --layout --packed --lda --ldb --ldc --pad --alpha --beta --bias --activation --op --experts --topk --renormalize --groups --group-rows --routing --experts-per-token --config --from --largest --rank --step --tp --phase --quantize --assume --dim --output --overwrite --format --help --version" ;;
    esac
    [[ $word == -* ]] || words=
    case $previous in
    --dtype) words="float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4" ;;
    --b-dtype) words="float64 float32 tfloat32 bfloat16 float16 int8 uint8 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4 int4 q8_0 q4_0 q4_k q6_k" ;;
    --out-dtype) words="float64 float32 tfloat32 bfloat16 float16 int8 uint8 int32 float8_e4m3fn float8_e5m2 mxfp8 mxfp4 nvfp4" ;;
    --scaling) words="none tensor row block128 block32 block16" ;;
    --act-quant) words="none int8" ;;
    --layout) words="NN NT TN TT" ;;
    --activation) words="none relu gelu silu swiglu" ;;
    --op) words="gemm grouped-gemm topk-softmax" ;;
    --routing) words="random even skewed" ;;
    --phase) words="decode prefill train" ;;
    --assume) words="llama" ;;
    --tpu-preset) words="peak" ;;
    --precision) words="default high highest" ;;
    --shard) words="m n k" ;;
    --timer) words="host event trace event-naive" ;;
    --cache) words="cold warm weights" ;;
    --load) words="burst sustained" ;;
    --format) words="table csv jsonl" ;;
    esac
    ((COMP_CWORD > 1)) || [[ $word == -* ]] || words=$commands
    local before=${word%"${word##*,}"} # The earlier items of a list.
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "$words" -- "${word##*,}")
    # Bash offers files only where nothing else is offered, so here it needs to be asked.
    if [[ $previous =~ ^(run|check|roofline|shapes)$ && $word != -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "bake-off conformance conformance-gpu conformance-xla cpu-peers cpu-suite cubes full inference-suite llm-layers smoke" -- "$word")
        ((${#COMPREPLY[@]} > 0)) || return 0
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
        compopt -o filenames 2>/dev/null
    fi
}
complete -o default -F _gemmscope gemmscope
