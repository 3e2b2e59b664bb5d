# cmake -DNVCC=... -DPTX=... -DCUBIN=... -P assemble.cmake
# Assembles for sm_90a. What ruins such a kernel's speed is only "info" to ptxas: spills, and notes
# C75xx, which say that it ignored setmaxnreg, injected waits or serialised wgmma.
execute_process(COMMAND ${NVCC} -cubin -arch=sm_90a -Xptxas -v ${PTX} -o ${CUBIN}
                RESULT_VARIABLE failure OUTPUT_VARIABLE log ERROR_VARIABLE log)
string(REGEX MATCHALL "[^\n]*(\\(C75[0-9][0-9]\\)|Performance Loss|warning| [1-9][0-9]* bytes spill)[^\n]*"
       faults "${log}")
if(failure OR NOT log MATCHES "bytes spill")
  set(faults "${log}" "ptxas did not finish its report")
endif()
if(faults)
  file(REMOVE ${CUBIN})
  list(JOIN faults "\n " faults)
  message(FATAL_ERROR "${PTX}:\n ${faults}")
endif()
