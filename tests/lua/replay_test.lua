-- Tests the commands trace, replay and advise, and the reading of cuBLAS's and cuBLASLt's logs.
local bb = require "blasbench"
local identity = require "blasbench.schema.identity"
local lu = require "luaunit"
local support = require "support"

local exits, path, read, complains = support.exits, support.path, support.read, support.complains
local tests, advice_tests, gpu_tests = {}, {}, {}

local LOGS = "tests/data/logs/"
local LEVEL_2, LEVEL_5 = LOGS .. "mlp.cublaslt-level2.log", LOGS .. "mlp.cublaslt-level5.log"
local CLASSIC = LOGS .. "mlp.cublas.log"

local function log_of(content)
  return bb.read_log(support.write(path ".log", content))
end

local function rows_of(log)
  return bb.plan { cases = log.cases, device = 0 }
end

local function line_of(file, number)
  local lines = read(file):gmatch "[^\n]*\n"
  for _ = 2, number do
    lines()
  end
  return lines()
end

local function pick(row, names)
  local found = {}
  for name in names:gmatch "%S+" do
    found[#found + 1] = tostring(row[name])
  end
  return table.concat(found, " ")
end

function tests.both_levels_of_cublaslt_give_the_same_18_calls()
  local log = bb.read_log(LEVEL_2)
  lu.assertEquals(bb.read_log(LEVEL_5), log)
  lu.assertEquals({ log.calls, log.skipped }, { 18, {} })
  local rows = rows_of(log)
  lu.assertEquals(support.column(rows, "count"), { 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1 })
  local usual = "impl type m n k transa transb "
  for index, case in pairs {
    [1] = { "epilogue workspace beta", "cublaslt bf16 3072 400 1024 T N bias 1048576 0" },
    [6] = { "lda ldb workspace sm_count", "cublas bf16 1024 3072 400 N T 1024 3072 auto 0" },
    [7] = { "batch stridea stridec", "cublas f16 128 128 64 T N 16 8192 16384" },
    [11] = { "ascale bscale out_of_place", "cublaslt e4m3 256 256 512 T N scalar scalar true" },
    [12] = { "workspace", "cublaslt i8 64 64 128 T N 0" },
  } do
    lu.assertEquals(pick(rows[index], usual .. case[1]), case[2])
  end
end

function tests.cublas_own_log_has_every_level_and_the_state_of_its_handles()
  local log = bb.read_log(CLASSIC)
  lu.assertEquals({ log.calls, log.skipped }, { 13, {} })
  local rows = rows_of(log)
  local dot, gemv = rows:filter({ routine = "dot" })[1], rows:filter({ routine = "gemv" })[1]
  lu.assertEquals(pick(dot, "n pointer_mode aligny"), "500 device 16")
  lu.assertEquals(pick(gemv, "trans m n pointer_mode"), "T 500 300 host")
  lu.assertEquals(rows[1].workspace, 33554432)
  lu.assertStrContains(table.concat(log.notes), "beta is 0")
end

function tests.no_gemm_counts_twice_with_both_logs()
  for _, log in ipairs {
    bb.read_log { CLASSIC, LEVEL_2 },
    bb.read_log { LEVEL_5, CLASSIC },
    log_of(read(LEVEL_2) .. read(CLASSIC)),
  } do
    lu.assertEquals({ log.calls, #log.cases }, { 19, 13 })
  end
  -- The third log is from another process, for which there is only cuBLASLt's log.
  lu.assertEquals(bb.read_log({ CLASSIC, LEVEL_2, LOGS .. "gpt2-train.cublaslt.log" }).calls, 46)
  local adding = support.write(path ".log", (read(LEVEL_2):gsub("beta=0", "beta=?")))
  lu.assertEquals(rows_of(bb.read_log { CLASSIC, adding }):filter({ routine = "gemv" })[1].beta, 1)
end

-- In routines.log, each call is followed by a line "@= ROW", with the row that made that call.
function tests.a_call_of_every_routine_comes_back_as_the_case_that_made_it()
  local seen = {}
  for calls, json in read(LOGS .. "routines.log"):gmatch "(.-)\n@= ([^\n]*)\n" do
    local made, log = require "blasbench.rows.jsonl".decode(json), log_of(calls)
    seen[made.routine] = true
    if made.group_count then
      lu.assertStrContains(log.skipped[1].reason, "only the addresses")
    else
      lu.assertEquals({ #log.cases, log.skipped }, { 1, {} }, json)
      local row, of_lt = rows_of(log)[1], calls:match "%[20[^\n]*Matmul%][^\n]*"
      lu.assertTrue(not of_lt or made.routine == "hemm" or #rows_of(log_of(of_lt)) == 1)
      for _, name in ipairs { "alpha", "beta", "workspace", "algo", "routine", "stridebias" } do
        made[name], row[name] = nil, nil
      end
      lu.assertEquals(identity.case(row), identity.case(made))
    end
  end
  for _, routine in ipairs(bb.routines) do
    lu.assertTrue(seen[routine.name], routine.name)
  end
end

function tests.a_gemm_is_dropped_only_if_it_could_be_part_of_another_routine()
  local trsm = read(LOGS .. "routines.log"):match ".*\n(I! [^\n]*cublasStrsm_v2.-)@="
  lu.assertEquals(log_of(trsm).calls, 1)
  lu.assertEquals(log_of(trsm .. read(LEVEL_2)).calls, 19)
  local cut = read(CLASSIC):match "^.-cublasGemmEx.- m: [^\n]*\n"
  local both = bb.read_log { support.write(path ".log", cut), LEVEL_2 }
  lu.assertEquals(both.cases, bb.read_log(LEVEL_2).cases)
  lu.assertStrContains(bb.read_log({ LEVEL_2, LEVEL_5 }).notes[1], "has the same calls as")
end

function tests.cases_that_differ_are_told_apart()
  local line = line_of(LEVEL_2, 3)
  local file = support.write(path ".log", line .. line:gsub("beta=0", "beta=?"))
  lu.assertStrMatches(exits(0, "replay --dry-run " .. file), ".*k=1024 beta=0\n.*k=1024 beta=1\n.*")
end

function tests.alignment_is_kept_and_other_addresses_are_not()
  local line = line_of(LEVEL_2, 1)
  local function at(address)
    return (line:gsub("B=0X%x+", "B=0X" .. address))
  end
  local rows = rows_of(log_of(at "7F00" .. at "AB12C400" .. at "7F02" .. at "7FF6" .. at "7F30"))
  lu.assertEquals(pick(rows[1], "count alignb"), "2 nil")
  lu.assertEquals(pick(rows[2], "count alignb"), "2 2")
  lu.assertEquals(rows[3].alignb, 16)
end

function tests.an_applications_output_and_line_ends_do_no_harm()
  for _, file in ipairs { LEVEL_5, CLASSIC } do
    local content, expected = read(file), bb.read_log(file)
    for _, changed in ipairs {
      "\u{FEFF}" .. content:gsub("\n", "\r\n"),
      (content:gsub("\n", "\nloss=0.5 hi! I! \0\xFF ][Trace][ \n\n")),
      (content:gsub("\n", "\n\r 45%%|####| Hi! [x][Trace][y] ")),
      (content:gsub("\n", " \27[0m\r")),
      (content:gsub("(stream=%w+)\n", "%1")),
      ("x"):rep((1 << 20) - 200) .. content:sub(1, -2),
    } do
      lu.assertEquals(log_of(changed), expected)
    end
  end
end

function tests.a_call_that_cannot_be_replayed_is_counted_and_named()
  local line = line_of(LEVEL_2, 1)
  for reason, content in pairs {
    ["its line is cut off"] = line:sub(1, -40),
    ["line is cut off"] = line:match "^.-Trace%]%[cublasLtMa",
    ["no ORDER_COL32"] = line:gsub("ld=1024", "%0 order=ORDER_COL32"),
    ["no novelty"] = line:gsub("transa=", "novelty=1 %0"),
    ["got 'R_6F_E2M3'"] = line:gsub("R_16BF", "R_6F_E2M3"),
    ["lda=7 is too small"] = line:gsub("ld=1024", "ld=7"),
    ["its line is damaged"] = line:gsub("rows=3072", "rows=x"),
    ["its record is cut off"] = read(CLASSIC):match "^.-cublasGemmEx.- m: [^\n]*\n",
    ["no such routine"] = read(CLASSIC):match "^.-cublasGemmEx.-COMPILED":gsub("GemmEx", "Novel"),
  } do
    local log = log_of(line .. content)
    lu.assertEquals({ log.calls, #log.cases, log.skipped[1].count }, { 2, 1, 1 })
    lu.assertStrContains(log.skipped[1].reason, reason)
  end
  local output = exits(3, "replay --device cpu " .. support.write(path ".log", line:sub(1, 200)))
  lu.assertStrMatches(output, ".*1 +cublasLtMatmul +its line is cut off.*0 of 1 call.*")
end

function tests.a_file_with_no_calls_says_how_to_make_a_log()
  complains(2, "replay README.md", "blasbench trace --log FILE -- COMMAND")
  complains(2, "replay " .. support.write(path ".gz", "\x1F\x8B\8"), "zcat")
  complains(2, ("replay %s %s"):format(CLASSIC, CLASSIC), "given twice")
  lu.assertStrContains(exits(0, "replay --dry-run - <" .. LEVEL_2), "18 of 18 calls, as 12 cases")
end

function tests.calls_are_ranked_by_their_share_of_the_time()
  local file = path ".jsonl"
  local gemv = line_of(LEVEL_2, 15)
  local log = support.write(path ".log", read(LEVEL_2) .. gemv:rep(9999))
  local output = exits(0, ("replay %s --device cpu --out %s"):format(log, file))
  lu.assertStrMatches(output, ".*\n +1 +[%d.]+ +10000 [^\n]* gemm f32 m=1 n=300 k=500.*")
  lu.assertStrMatches(output, ".*\n +2 +gemm bf16 [^\n]* unsupported: .*10002 of 10017 calls.*")
  lu.assertEquals(#support.all_ok(bb.load(file):filter { status = "ok" }), 3)
end

function tests.trace_joins_the_logs_of_all_processes_and_passes_on_the_status()
  local log = path ".log"
  local script = support.write(
    path ".sh",
    [[[ "$CUBLASLT_LOG_LEVEL$CUBLAS_LOGINFO_DBG" = 21 ] && echo "$1" "$2" && cd / || exit 9
    for name in "$CUBLASLT_LOG_FILE" "$CUBLAS_LOGDEST_DBG"; do
      for child in 1 2; do printf 'part' > "$(echo "$name" | sed "s/%i/$child/")"; done
    done; exit 7]]
  )
  local command = ("trace --log %s -- sh %s --help '$HOME; x'"):format(log, script)
  lu.assertEquals({ exits(7, command), read(log) }, { "--help $HOME; x\n", ("part\n"):rep(4) })
  complains(2, command, "replace it with --force")
  complains(127, ("trace --force --log %s -- /no/such"):format(log), "/no/such was not found")
  lu.assertEquals(read(log), ("part\n"):rep(4))
  exits(137, ("trace --force --log %s -- sh -c 'kill -9 $$'"):format(log))
  lu.assertEquals(support.shell("ls " .. log:match "^.*/" .. " | grep blasbench-log"), "")
end

function tests.trace_passes_a_signal_on_and_keeps_the_log()
  local log = path ".log"
  local script = [[trap 'echo last > $CUBLASLT_LOG_FILE; exit 5' TERM; kill $PPID; ]]
    .. "while :; do sleep 0.05; done"
  exits(5, ("trace --log %s -- sh -c %s"):format(log, support.quote(script)))
  lu.assertEquals(read(log), "last\n")
end

-- With FLAKY_ODD, the fake library is slow unless m is a multiple of 64. It is fast but wrong if B
-- is transposed.
local function advise(arguments)
  local library = " --device cpu --library " .. support.fake "libflaky.so"
  return exits(0, arguments .. library, "FLAKY_ODD=1")
end

function advice_tests.advice_finds_the_padding_and_never_a_wrong_result()
  local output = advise "advise --m 61 --n 8 --k 8 --transa T"
  lu.assertStrMatches(output, ".*\n +1 +pad 61 to 64 .*the size 61, use 64.*")
  lu.assertNil(output:find "transpose [^\n]*B")
end

function tests.a_gemm_without_type_arguments_is_padded_by_its_precision()
  local case = { routine = "gemmstridedbatched", type = "f64", m = 61, n = 64, k = 64 }
  local first = require("blasbench.tools.advise.rewrites").for_cases({ case }, { 1 })[1]
  lu.assertEquals(first.apply(case).m, 62)
end

function advice_tests.a_size_is_padded_in_every_call_that_has_it()
  local line = line_of(LEVEL_2, 14)
  local function call(m, k)
    local sized = line:gsub("rows=500 cols=300 ld=500", "rows=K cols=M ld=K", 1)
    sized = sized:gsub("rows=500 cols=300 ld=500", "rows=K cols=8 ld=K")
    sized = sized:gsub("rows=300 cols=300 ld=300", "rows=M cols=8 ld=M")
    return (sized:gsub("=K%f[%W]", "=" .. k):gsub("=M%f[%W]", "=" .. m))
  end
  local log = support.write(path ".log", call(61, 8):rep(3) .. call(64, 61))
  local output = advise("replay --advise " .. log)
  lu.assertStrMatches(output, ".*\n +1 +1 +gemm f32 m=61 [^\n]*\n +1 +2 +gemm f32 m=64 n=8 k=61 .*")
  lu.assertStrContains(output, "With the first advice for each call")
end

function advice_tests.advice_is_given_when_the_time_is_spread_over_many_shapes()
  local output = advise "advise --m 61 --n 8:728:8 --k 1 --transa T --budget 0.001"
  lu.assertStrContains(output, "pad 61 to 64")
end

function tests.the_total_after_advice_counts_what_a_shared_change_loses()
  local first, second = { row = { time_us = 100 } }, { row = { time_us = 10, count = 2 } }
  local gain = { call = first, before_us = 100, after_us = 10 }
  local loss = { call = second, before_us = 10, after_us = 40 }
  local other = { call = second, before_us = 10, after_us = 5 }
  local time_left = require("blasbench.tools.advise.advise").time_left
  local shared, single = { shared = true, effects = { gain, loss } }, { effects = { other } }
  lu.assertEquals(time_left({ shared, single }, 120), 90)
  lu.assertEquals(time_left({ single, shared }, 120), 110)
end

function gpu_tests.every_entry_point_is_traced_and_replayed()
  support.needs_real_gpu "cuBLAS"
  local log, first, second = path ".log", path ".jsonl", path ".jsonl"
  local script = support.write(
    path ".lua",
    [[local bb, cases = require "blasbench", {}
    for _, routine in ipairs(bb.routines) do
      for _, entry in ipairs(routine.has.group_count and {} or routine.entries) do
        cases[#cases + 1] = { routine = entry.name, size = routine.has.n and 24 or nil }
      end
    end
    bb.sweep { cases = cases, mode = "untimed", check = false }]]
  )
  local child = ("%s %s --out %s; true"):format(support.program(), script, first)
  exits(0, ("trace --log %s -- sh -c %s"):format(log, support.quote(child)))
  exits(0, ("replay %s --mode quick --out %s"):format(log, second))
  lu.assertNotStrContains(table.concat(bb.read_log(log).notes), "which only cuBLASLt logged")
  local replayed = {}
  for _, row in ipairs(support.all_ok(bb.load(second))) do
    replayed[row.symbol] = true
  end
  for _, row in ipairs(bb.load(first):filter { status = "ok" }) do
    lu.assertTrue(replayed[row.symbol], row.symbol)
  end
end

function gpu_tests.the_sample_logs_are_replayed_whole()
  support.needs_real_gpu "large sizes"
  lu.assertStrContains(exits(0, ("replay %s %s"):format(CLASSIC, LEVEL_2)), "19 of 19 calls")
end

support.on_cpu("replay", tests)
support.on_idle_cpu("replay_advice", advice_tests)
support.on_gpu("replay", gpu_tests)
