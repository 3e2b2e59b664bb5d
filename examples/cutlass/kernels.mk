# The kernels to build. A name is the whole recipe, and becomes part of the kernel's symbol:
#
#   sm80_TYPE_LAYOUT_MxNxK_WARPS_Nstages     cp.async loads; WARPS divide the tile along M and N
#   sm90_TYPE_LAYOUT_MxNxK_CLUSTER_SCHEDULE  TMA and wgmma; cooperative, pingpong or streamk
layouts := nn nt tn tt

# $(call family,ARCH,TYPES,LAYOUTS,TILES)
family = $(foreach t,$2,$(foreach l,$3,$(addprefix $1_$t_$l_,$4)))

# Those of 128x256x64 need more shared memory than sm_86 and sm_89 have.
KERNELS += $(call family,sm80,bf16 fp16,$(layouts),128x256x64_2x4_3stages 256x128x32_4x2_3stages \
	128x128x32_2x2_5stages 64x128x64_2x2_3stages 64x64x64_2x2_5stages)
KERNELS += $(call family,sm80,tf32,$(layouts),256x128x16_4x2_3stages 128x128x16_2x2_4stages \
	64x64x32_2x2_5stages)

KERNELS += $(call family,sm90,bf16 fp16,$(layouts),128x256x64_2x1_cooperative \
	128x128x64_2x1_pingpong 128x128x64_1x1_streamk 64x128x64_1x1_pingpong 64x64x64_1x1_pingpong)
# wgmma takes a 32-bit operand only along k, so in TN neither of the two would do.
KERNELS += $(call family,sm90,tf32,nn nt tt,128x256x32_2x1_cooperative \
	128x128x32_2x1_pingpong 64x64x32_1x1_pingpong)
# Promotion keeps two sets of sums, which leaves no room for the largest tiles.
KERNELS += $(call family,sm90,e4m3,nt,128x128x128_1x2_cooperative \
	128x128x128_1x1_streamk 64x128x128_2x1_pingpong 64x64x128_1x1_pingpong)
KERNELS += $(call family,sm90,e4m3fast,nt,128x256x128_2x1_cooperative \
	128x128x128_2x1_pingpong 64x128x128_1x1_pingpong)

# A few of each kind, for `make sample` and the tests. They are too few to be a fair contender.
SAMPLE := sm80_bf16_nn_128x256x64_2x4_3stages sm80_bf16_nn_64x64x64_2x2_5stages \
	sm80_fp16_tt_64x64x64_2x2_5stages sm90_bf16_nn_128x256x64_2x1_cooperative \
	sm90_e4m3_nt_128x128x128_1x1_streamk
