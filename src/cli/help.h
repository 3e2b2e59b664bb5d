/* The text of --help, which is made from the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* With NULL, lists the commands. */
void gs_print_help(const gs_command *command);
