# CPack runs this on the installed files before it packs them, to put them as Debian expects.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
# Debian's zsh does not look in /usr/share/zsh/site-functions.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
execute_process(COMMAND gzip -9n ${share}/man/man1/gemmscope.1 COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../scripts/notices ${share}/doc/gemmscope/licenses
                COMMAND_ERROR_IS_FATAL ANY)
# Every user must be able to read the files, whatever the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
