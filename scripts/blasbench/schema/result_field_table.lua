-- The table of result fields: everything that a row can have beside the keys of its case. Records,
-- tables, charts and the manual all take a field's properties from here.

local TIMES = { { "us", 1 }, { "ms", 1e3 }, { "s", 1e6 } }
local FLOP_RATES = { { "MFLOP/s", 1e-3 }, { "GFLOP/s", 1 }, { "TFLOP/s", 1e3 } }
local BYTE_RATES = { { "MB/s", 1e-3 }, { "GB/s", 1 } }

---All result fields, in the order in which a record has them. A new field must have
---`var_may_shadow`, so that it cannot break a script that already uses its name.
---@type bb.ResultField[]
return {
  -- What ran, and where.
  {
    name = "vars", type = "string", of_case = true,
    help = "the names of the script's own axes, joined by commas; each is a field too",
  },
  {
    name = "card", type = "string", heading = "device model",
    help = "the device's model, if it is not the one in the record's header, and in `accept`",
  },
  { name = "uuid", type = "string", help = "the GPU's UUID, in the same rows" },
  {
    name = "library_version", var_may_shadow = true,
    help = "the library's version, where the key `library` or `threads` is used",
  },
  {
    name = "library_threads", var_may_shadow = true,
    help = "the threads that the library reports, in the same rows",
  },
  { name = "symbol", help = "the library function or the kernel that was called" },
  { name = "algorithm", help = "the algorithm of cublasLtMatmul, in words" },
  { name = "algo_in_full", help = "the same algorithm, as a value of the key `algo`" },
  {
    name = "kernel", var_may_shadow = true,
    help = "the name of the call's main kernel; it needs a driver for CUDA 12.3 or later",
  },
  {
    name = "launches", var_may_shadow = true,
    help = "the number of kernels that one call launches",
  },
  {
    name = "waves", var_may_shadow = true, places = 2,
    help = "the main kernel's blocks, divided by the number that the GPU can run at once",
  },
  { name = "tuned", help = "its part in a final of `tune`: default, winner or tie" },
  {
    name = "emulated",
    help = "whether emulation ran, where the math mode or the environment allows it",
  },
  { name = "mantissa_bits", help = "the bits that FP64 emulation kept in the last timed call" },
  { name = "workspace_bytes", help = "the workspace that the call was given" },

  -- How it ended.
  {
    name = "status", type = "string",
    help = "ok, wrong, unsupported or error; in a dry run, planned",
  },
  {
    name = "reason", type = "string",
    help = "why it is not ok: the rule that it breaks, or the first bad element, counted from 1",
  },
  {
    name = "reason_code", var_may_shadow = true,
    help = "the kind of that reason, as a word that a program can rely on",
  },
  {
    name = "known_defect", var_may_shadow = true,
    help = "the known defect of the library that fits a wrong or failed case",
  },

  -- The time, and how it was measured.
  {
    name = "time_us", type = "number", column = 1, from_time = true, heading = "time",
    scales = TIMES, scale_by = "min",
    help = "the time of one call: the samples' median, or in sustained and counted modes their "
      .. "mean",
  },
  { name = "min_us", from_time = true, help = "in counted mode, the time of the fastest call" },
  { name = "p20_us", from_time = true, help = "in counted mode, the 20th percentile" },
  { name = "median_us", from_time = true, help = "in counted mode, the median" },
  { name = "max_us", from_time = true, help = "in counted mode, the time of the slowest call" },
  {
    name = "noise", type = "number", column = 2, from_time = true, percent = 0.01, is_detail = true,
    help = "the samples' interquartile range, as a fraction of the time",
  },
  {
    name = "uncertainty", type = "number", from_time = true, percent = 0.01,
    help = "half the width of the time's 95% interval, as a fraction of the time",
  },
  {
    name = "settled", from_time = true, usual = true,
    help = "in burst and latency modes, whether `uncertainty` has reached `precision`",
  },
  {
    name = "hurried",
    help = "true if it stopped unsettled at its share of a long sweep's samples",
  },
  { name = "samples", type = "number", help = "the number of samples" },
  { name = "calls", help = "the number of calls in each sample" },
  { name = "method", help = "what a sample was: graph, loop, sync or events" },
  {
    name = "includes_lua", var_may_shadow = true,
    help = "for your own code, whether Lua's time is in the time",
  },
  { name = "copies", help = "how many copies of the operands the calls rotated through" },
  { name = "flushed", help = "whether the cache was flushed before each sample" },
  { name = "rivals", help = "how many other candidates were interleaved with it" },

  -- The work and its rates, compared with the device's peaks.
  { name = "flops", type = "number", help = "the operations of one call" },
  { name = "bytes", type = "number", help = "the least memory traffic of one call" },
  { name = "footprint", help = "the bytes that one call touches, each counted once" },
  {
    name = "gflops", type = "number", column = 3, from_time = true, scales = FLOP_RATES,
    scale_by = "max",
    help = "`flops` divided by the time, in GFLOP/s",
  },
  {
    name = "gbps", type = "number", column = 4, from_time = true, scales = BYTE_RATES,
    scale_by = "max",
    help = "`bytes` divided by the time, in GB/s",
  },
  {
    name = "pct_peak", type = "number", column = 5, heading = "of peak", percent = 1,
    help = "its rate as a percentage of the peak that limits it",
  },
  {
    name = "bound", column = 6, is_detail = true,
    help = "what limits it: arithmetic, memory or launch",
  },
  { name = "in_l2", usual = false, help = "whether a warm case's operands fit in the L2 cache" },
  { name = "peak_gflops", type = "number", help = "the device's arithmetic peak for its type" },
  { name = "peak_gbps", type = "number", help = "the peak of the device's memory" },
  {
    name = "peak_source", type = "string",
    help = "built in, measured or script; if the peaks differ in that, the arithmetic's comes "
      .. "first",
  },

  -- The check.
  {
    name = "checked", usual = true,
    help = "whether the check ran; for a script or a plain kernel, whether `validate` did",
  },
  {
    name = "error_ratio", type = "number", column = 14, places = 2, is_detail = true,
    help = "the largest error divided by its tolerance; 10^9 for a fault that has no tolerance",
  },
  {
    name = "rel_error", var_may_shadow = true, format = "%.1e", column = 15, is_detail = true,
    help = "the norm of the error divided by that of the exact result",
  },
  {
    name = "end_to_end_error", var_may_shadow = true, format = "%.1e", column = 16,
    help = "the same, measured from the inputs before they were rounded",
  },
  {
    name = "repeatable", var_may_shadow = true, script_may_set = true,
    help = "from `accuracy`: whether eight runs gave the same bits",
  },
  {
    name = "batch_invariant", var_may_shadow = true, script_may_set = true,
    help = "from `accuracy` and `tune --invariant`: whether a column's bits do not depend on n",
  },
  { name = "rechecks", help = "with `recheck`, the number of samples whose outputs were compared" },
  {
    name = "digest", var_may_shadow = true, column = 19,
    help = "with `hash_output`, a hash of the bits of the output",
  },
  { name = "audited", var_may_shadow = true, help = "whether its time passed the audit" },
  { name = "audit_us", var_may_shadow = true, help = "the fastest checked call in the audit" },
  { name = "validated", var_may_shadow = true, help = "the verdict of `validate`, if it gave one" },
  {
    name = "script_results", var_may_shadow = true,
    help = "the names of the fields that `validate` or `derive` set, joined by commas",
  },

  -- The state of the GPU.
  {
    name = "ecc_corrected", type = "number",
    help = "with `recheck`, the new ECC errors that were corrected",
  },
  {
    name = "ecc_uncorrected", type = "number",
    help = "with `recheck`, the new ECC errors that were not",
  },
  {
    name = "remapped_rows", var_may_shadow = true,
    help = "with `recheck`, the rows of memory that spare rows have replaced",
  },
  {
    name = "remap_pending", var_may_shadow = true,
    help = "with `recheck`, whether a remapping waits for a reset of the GPU",
  },
  {
    name = "remap_failed", var_may_shadow = true,
    help = "with `recheck`, whether a remapping has failed",
  },
  {
    name = "pcie_width", var_may_shadow = true,
    help = "with `recheck`, the lanes of the PCIe link just after the load",
  },
  {
    name = "pcie_max_width", var_may_shadow = true,
    help = "with `recheck`, the lanes that the GPU could use",
  },
  {
    name = "clock_mhz", type = "number", column = 7, heading = "MHz", is_detail = true,
    help = "the GPU's clock, as measured during the samples",
  },
  { name = "throttle", type = "string", help = "why the clock was lowered, or none" },
  {
    name = "power_w", type = "number", column = 8, heading = "W", is_detail = true,
    help = "in sustained mode, the mean power",
  },
  {
    name = "temperature_c", type = "number", column = 9, heading = "deg C", is_detail = true,
    help = "in sustained mode, the highest temperature",
  },
  {
    name = "gflop_per_j", column = 10, from_time = true, heading = "GFLOP/J", is_detail = true,
    help = "in sustained mode, `gflops` divided by the power",
  },
  {
    name = "other_processes", type = "number",
    help = "the number of other processes that were using the GPU",
  },

  -- Lists of numbers, joined by commas.
  {
    name = "trace_s", type = "string",
    help = "when each of up to 32 parts of a sustained load ended",
  },
  { name = "trace_w", type = "string", help = "the mean power in each of those parts" },
  {
    name = "raw_us", type = "string", from_time = true,
    help = "with `raw`, each sample's time for one call, in order and joined by commas",
  },
  {
    name = "raw_at_s", type = "string",
    help = "with `raw` in sustained mode, when each sample ended; these lists have the first "
      .. "quarter too",
  },
  { name = "raw_mhz", help = "with `raw` in sustained mode, each sample's clock" },
  { name = "raw_w", type = "string", help = "with `raw` in sustained mode, each sample's power" },

  -- A user's kernel or function.
  {
    name = "impl_file", var_may_shadow = true,
    help = "the script from which --impl loaded the implementation",
  },
  {
    name = "code_hash", var_may_shadow = true,
    help = "a hash of a C function's source or library",
  },
  { name = "args", of_case = true, help = "a kernel's arguments" },
  {
    name = "ptx_hash",
    help = "a hash of a kernel's PTX, with names and register numbers set aside",
  },
  {
    name = "registers", column = 11, is_detail = true,
    help = "a kernel's registers for each thread",
  },
  {
    name = "spill_bytes", column = 12, usual = 0,
    help = "the bytes of registers that each thread spills",
  },
  { name = "shared_bytes", help = "a kernel's shared memory" },
  {
    name = "occupancy", column = 13, percent = 0.01, is_detail = true,
    help = "the fraction of an SM's threads that the kernel's blocks can keep active",
  },
  {
    name = "outputs", column = 17,
    help = "how a plain kernel's outputs compare: baseline, identical, close, or unchanged if it "
      .. "wrote nothing",
  },
  {
    name = "difference", column = 18, script_may_set = true,
    help = "by how much those outputs differ",
  },

  -- The run.
  {
    name = "cases_left", type = "number",
    help = "how many cases the sweep still had for that device; if its last row has this, the run "
      .. "was cut short",
  },
}
