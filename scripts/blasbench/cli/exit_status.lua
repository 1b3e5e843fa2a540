-- Ends a run, however it stopped: completes its output files and works out its exit status.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Progress = require "blasbench.run.progress"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"

local exit_status = {}

local EXIT_OK, EXIT_WRONG, EXIT_USAGE, EXIT_FAILED, EXIT_INTERRUPTED = 0, 1, 2, 3, 130

---Returns the exit status that follows from the script's report and the recorded rows.
---@return integer status
---@return string? reason
local function status_of_rows()
  local rows = session.run.rows
  local first, count = {}, {} -- Both are indexed by a row's status.
  for _, row in ipairs(rows) do
    first[row.status] = first[row.status] or row
    count[row.status] = (count[row.status] or 0) + 1
  end
  ---@param row bb.Row
  ---@param outcome string
  ---@return string
  local function explain(row, outcome)
    return ("%d of %d cases %s; the first is %s: %s"):format(
      count[row.status],
      #rows,
      outcome,
      fields.summary(row),
      row.reason
    )
  end
  local report = session.run.report
  if report and report.passed == false then
    return EXIT_WRONG, report.verdict
  elseif first.wrong then
    return EXIT_WRONG, explain(first.wrong, "gave a wrong result")
  elseif session.run.halted then
    return EXIT_FAILED, "the run ended early, at " .. session.run.halted
  elseif first.error then
    return EXIT_FAILED, explain(first.error, "failed")
  elseif first.ok or first.planned or not session.run.has_recorded_sweep then
    return EXIT_OK
  elseif session.run.sharded_groups > 0 and not rows[1] then
    return EXIT_OK, "this shard has no case"
  elseif first.unsupported then
    return EXIT_FAILED, "no case could run: " .. explain(first.unsupported, "are unsupported")
  end
  return EXIT_FAILED, "no case could run: where left none"
end

---Completes the output files, and returns the exit status with its reason.
---@param ending "returned"|"raised"|"stopped"|"interrupted"
---@param value any The error, or the status that was given to os.exit.
---@return integer status
---@return string? reason
local function finish_run(ending, value)
  local run = session.run
  local is_saved, save_error = true, nil
  if run.outputs then
    is_saved, save_error = pcall(function()
      session.save_failures()
      local causes = { interrupted = "it was interrupted", raised = "it ended in an error" }
      run.outputs:finish(run.rows, run.report, causes[ending])
    end)
  end
  local status, reason = status_of_rows()
  if ending == "interrupted" then
    if not run.settings.quiet and core.stderr_is_terminal() then
      Progress.clear()
    end
    if not run.is_embedded and run.rows[1] then
      print(Results.new(run.rows))
    end
    status, reason = EXIT_INTERRUPTED, ("interrupted after %d rows"):format(#run.rows)
  elseif ending == "raised" then
    reason = tostring(value)
    if core.error_kind(reason) ~= "runtime" then
      status = EXIT_USAGE
    elseif status ~= EXIT_WRONG then
      status = EXIT_FAILED
    end
  elseif ending == "stopped" and value ~= EXIT_OK then
    status = value
  end
  if not is_saved then
    if status == EXIT_OK then
      status = EXIT_FAILED
    end
    reason = (reason and reason .. "\nblasbench: " or "") .. save_error
  end
  return status, reason
end

---Ends the run, and then calls the script's on_exit function, which may replace the exit status.
---@param ending "returned"|"raised"|"stopped"|"interrupted"
---@param value any The error, or the status that was given to os.exit.
---@return integer status
---@return string? reason
function exit_status.finalize(ending, value)
  local status, reason = finish_run(ending, value)
  if not session.run.on_exit then
    return status, reason
  end
  local ok, result, new_reason = pcall(session.run.on_exit, status, reason)
  if not ok then
    return status == EXIT_OK and EXIT_USAGE or status, "on_exit: " .. tostring(result)
  elseif result and math.type(result) == "integer" then
    return result, new_reason
  end
  return status, reason
end

return exit_status
