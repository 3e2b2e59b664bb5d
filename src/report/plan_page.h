/* The page of a plan, for someone who decides and does not run the program. */
#pragma once

#include "analysis/plan/advice.h"
#include "report/page.h"

void gs_write_plan_page(gs_page *page, const gs_serving_plan *plan, const gs_plan_advice *advice);
