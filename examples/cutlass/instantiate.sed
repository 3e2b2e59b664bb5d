# Turns a kernel's name, as kernels.mk explains it, into the line of C++ that instantiates it.
s/^sm(80)_(\w+)_(\w+)_([0-9]+)x([0-9]+)x([0-9]+)_([0-9]+)x([0-9]+)_([0-9]+)stages$/KERNEL(&, \1, multistage<\2, \3, \4, \5, \6, \7, \8, \9>)/
s/^sm(90)_(\w+)_(\w+)_([0-9]+)x([0-9]+)x([0-9]+)_([0-9]+)x([0-9]+)_([a-z]+)$/KERNEL(&, \1, warp_specialized<\2, \3, \4, \5, \6, \7, \8, \9>)/
