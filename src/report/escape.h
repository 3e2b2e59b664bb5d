/* Keeps text text. */
#pragma once

#include <stdio.h>

/* For HTML, SVG and XML, in elements and in quoted attributes. */
void gs_write_xml_text(FILE *out, const char *text);

/* Within a line or a table's cell, as GitHub reads it. */
void gs_write_markdown_text(FILE *out, const char *text);
