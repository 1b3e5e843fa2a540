-- Tests --resume, which continues a record after a run was cut short.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local exits, read, write, path = support.exits, support.read, support.write, support.path
local tests = {}

local SWEEP = "sweep gemm --device cpu --size "

local function resume(status, sizes, file, more, prefix)
  return select(
    2,
    exits(status, ("%s%s --resume --out %s %s"):format(SWEEP, sizes, file, more or ""), prefix)
  )
end

function tests.only_what_is_missing_is_measured()
  local file, csv = path ".jsonl", path ".csv"
  exits(0, SWEEP .. "4,8,8 --out " .. file)
  local whole = read(file)
  write(file, whole:sub(1, -40))
  lu.assertStrContains(select(2, exits(0, "report " .. file)), ":4: the last line was cut off")
  lu.assertStrContains(resume(0, "4,8,8,9", file, "--out " .. csv), "the last line was cut off")
  local kept = whole:match "^.-\n.-\n.-\n"
  lu.assertEquals(read(file):sub(1, #kept), kept)
  lu.assertEquals(support.column(bb.load(file), "m"), { 4, 8, 8, 9 })
  lu.assertEquals(select(2, read(csv):gsub("\n", "")), 5)
end

function tests.a_record_of_another_version_is_continued_with_a_notice()
  local file = path ".jsonl"
  resume(0, "4", file)
  lu.assertNotStrContains(resume(0, "4,5", file), "another version")
  write(file, (read(file):gsub('"version":"[^"]*"', '"version":"0.1.0"', 1)))
  lu.assertStrContains(resume(0, "4,5,6", file), "is from another version of blasbench")
  lu.assertEquals(support.column(bb.load(file), "m"), { 4, 5, 6 })
end

function tests.a_record_that_was_cut_off_in_its_header_is_started_afresh()
  local file = write(path ".jsonl", '{"blasbench":1,"vers')
  resume(0, "4", file)
  lu.assertEquals(#bb.load(file), 1)
end

function tests.kill_9_loses_no_finished_row_and_the_case_is_tried_again()
  local file = path ".jsonl"
  local command = "sweep gemm --device cpu --transa T --size 4,5,6 --mode untimed --no-check "
    .. ("--library %s --resume --out %s"):format(support.fake "libflaky.so", file)
  exits(137, command, "FLAKY_CRASH=3")
  lu.assertEquals(support.column(bb.load(file), "m"), { 4, 5 })
  exits(0, command, "FLAKY_CRASH=2")
  lu.assertEquals(support.column(bb.load(file), "m"), { 4, 5, 6 })
end

function tests.an_error_row_is_not_measured_again_and_still_counts()
  local file = path ".jsonl"
  local slow = "--mode sustained,burst --seconds 100 --timeout 0.3"
  resume(3, "8", file, slow)
  lu.assertEquals(support.column(bb.load(file), "status"), { "error" })
  lu.assertStrContains(resume(3, "8", file, slow), "1 of 2 cases failed")
  lu.assertEquals(support.column(bb.load(file), "status"), { "error", "ok" })
end

function tests.another_sweep_is_refused_and_no_file_changes()
  local file, csv = path ".jsonl", write(path ".csv", "precious")
  exits(0, SWEEP .. "8,9 --no-check --out " .. file)
  local before = read(file)
  for _, other in ipairs { "8,9", "8,7 --no-check", "8 --no-check", "8,9 --no-check --seed 2" } do
    lu.assertStrContains(resume(2, other, file, "--out " .. csv), "it is from another sweep")
  end
  lu.assertEquals({ read(file), read(csv) }, { before, "precious" })
end

function tests.a_hurried_row_does_not_serve_a_run_that_asks_for_the_full_budget()
  local file = path ".jsonl"
  exits(0, SWEEP .. "8 --out " .. file)
  write(file, (read(file):gsub('"samples":', '"hurried":true,%0')))
  lu.assertStrContains(resume(2, "8 --budget 0.1", file), "it is from another sweep")
  lu.assertStrContains(resume(0, "8", file), "1 of 1 rows come from the record")
end

function tests.a_script_of_several_sweeps_goes_on_in_the_last()
  local file = path ".jsonl"
  local command = [[-e "for n = 1, 3 do bb.run { routine = 'saxpy', n = n } end" --device cpu ]]
    .. "--resume --out " .. file
  exits(0, command)
  write(file, read(file):match "^.-\n.-\n.-\n")
  exits(0, command)
  lu.assertEquals(support.column(bb.load(file), "n"), { 1, 2, 3 })
end

function tests.another_gpu_library_or_environment_is_refused()
  local file = path ".jsonl"
  exits(0, SWEEP .. "0 --dry-run --out " .. file)
  resume(0, "0", file)
  lu.assertEquals(support.column(bb.load(file), "status"), { "ok" })
  lu.assertStrContains(resume(2, "0", file, "--library " .. support.fake "libzeros.so"), "library")
  lu.assertStrContains(resume(2, "0", file, "", "CUBLAS_WORKSPACE_CONFIG=:16:8"), "its environment")
  write(file, (read(file):gsub('"card":"', '"uuid":"GPU-1","card":"')))
  lu.assertStrContains(resume(2, "0", file), 'its uuid was "GPU-1"')
end

function tests.two_processes_cannot_write_one_record()
  local file = path ".jsonl"
  local inner = ("%s %s8 --force --out %s"):format(support.program(), SWEEP, file)
  local script = ("bb.run { routine = 'saxpy', n = 1 } print(os.execute(%q))"):format(inner)
  local output, errors =
    exits(0, ("-e %s --device cpu --out %s"):format(support.quote(script), file))
  lu.assertStrContains(output, "exit\t3")
  lu.assertStrContains(errors, "is being written by another process")
  lu.assertEquals(support.column(bb.load(file), "routine"), { "axpy" })
end

function tests.a_second_run_is_refused_while_the_first_is_in_its_first_case()
  local file = path ".jsonl"
  local inner = ("%s %s8,9 --resume --out %s"):format(support.program(), SWEEP, file)
  local script = "bb.run { routine = 'saxpy', n = 1, validate = function() "
    .. ("print(os.execute(%q)) return true end }"):format(inner)
  for _, more in ipairs { "", " --keep-going" } do
    local command = "-e %s --device cpu --resume --out %s%s"
    local output, errors = exits(0, command:format(support.quote(script), file, more))
    lu.assertStrContains(output, "exit\t3")
    lu.assertStrContains(errors, "is being written by another process")
    lu.assertEquals(support.column(bb.load(file), "routine"), { "axpy" })
    os.remove(file)
  end
end

function tests.a_run_without_rows_leaves_no_record()
  local file = path ".jsonl"
  exits(3, SWEEP .. "8 --library ./missing.so --out " .. file)
  lu.assertNil(io.open(file))
end

function tests.lines_for_matmul_collect_in_one_record()
  local file = path ".jsonl"
  for _, m in ipairs { 8, 16, 8 } do
    exits(0, ("matmul -m=%d -n=8 -k=8 --device cpu --resume --out %s"):format(m, file))
  end
  lu.assertEquals(support.column(bb.load(file), "m"), { 8, 16 })
end

function tests.a_closed_stdout_or_stderr_does_not_reach_the_record()
  for _, closed in ipairs { ">&-", "2>&-", "<&- >&- 2>&-" } do
    local file = path ".jsonl"
    support.shell(("%s %s8,9 --out %s %s"):format(support.program(), SWEEP, file, closed))
    lu.assertEquals({ #bb.load(file), select(2, read(file):gsub("\n", "")) }, { 2, 3 })
  end
end

function tests.what_a_script_changes_in_a_row_reaches_every_output()
  local script = write(path ".lua", [[
    local rows = require "blasbench".sweep { routine = "sgemm", size = { 4, 4, 5 }, mode = "quick" }
    rows[2].status = "wrong"
    rows[3].note, rows[3].label, rows[3].private = "mine", "renamed", {}]])
  for _, more in ipairs { "", " --keep-going" } do
    local file, csv = path ".jsonl", path ".csv"
    local command = ("%s --device cpu --resume --out %s --out %s%s"):format(script, file, csv, more)
    for _ = 1, 2 do
      lu.assertStrContains(select(2, exits(1, command)), "m=4 n=4 k=4: the script set this status")
      local rows = bb.load(file)
      lu.assertEquals(support.column(rows, "status"), { "ok", "wrong", "ok" })
      lu.assertEquals({ rows[2].reason_code, rows[2].time_us }, { "validation_failed" })
      lu.assertEquals({ rows[3].note, rows[3].label }, { "mine" })
      lu.assertStrContains(read(csv), "wrong,the script set this status,validation_failed")
    end
  end
end

support.on_cpu("resume", tests)
