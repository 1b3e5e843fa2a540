-- Ends a run, however it stopped: completes its output files and works out its exit status.
local core = require "blasbench.core"
local Progress = require "blasbench.run.progress"
local Results = require "blasbench.results.results"
local run_status = require "blasbench.run.status"
local session = require "blasbench.run.session"

local exit_status = {}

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
  local status, reason = run_status.of_run()
  if ending == "interrupted" then
    if not run.settings.quiet and core.stderr_is_terminal() then
      Progress.clear()
    end
    if not run.is_embedded and run.rows[1] then
      print(Results.new(run.rows))
    end
    status, reason = run_status.INTERRUPTED, ("interrupted after %d rows"):format(#run.rows)
  elseif ending == "raised" then
    reason = tostring(value)
    if core.error_kind(reason) ~= "runtime" then
      status = run_status.USAGE
    elseif status ~= run_status.WRONG then
      status = run_status.FAILED
    end
  elseif ending == "stopped" and value ~= run_status.OK then
    status = value
  end
  if not is_saved then
    if status == run_status.OK then
      status = run_status.FAILED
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
    return status == run_status.OK and run_status.USAGE or status, "on_exit: " .. tostring(result)
  elseif result and math.type(result) == "integer" then
    return result, new_reason
  end
  return status, reason
end

return exit_status
