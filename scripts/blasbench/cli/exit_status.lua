-- Ends a run, however it stopped: completes its output files and works out its exit status.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Progress = require "blasbench.run.progress"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"

local exit_status = {}

---The exit status that the recorded rows call for, and why it is not 0.
---@return integer
---@return string?
local function status_of_rows()
  local rows, first, count = session.run.rows, {}, {}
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
    return 1, report.verdict
  elseif first.wrong then
    return 1, explain(first.wrong, "gave a wrong result")
  elseif session.run.halted then
    return 3, "the run ended early, at " .. session.run.halted
  elseif first.error then
    return 3, explain(first.error, "failed")
  elseif first.ok or first.planned or not session.run.swept then
    return 0
  elseif session.run.sharded_groups > 0 and not rows[1] then
    return 0, "this shard has no case"
  elseif first.unsupported then
    return 3, "no case could run: " .. explain(first.unsupported, "are unsupported")
  end
  return 3, "no case could run: where left none"
end

---Completes the outputs, and gives the exit status with its reason.
---@param ending "returned"|"raised"|"stopped"|"interrupted"
---@param value any the error, or the status given to os.exit
---@return integer
---@return string?
local function conclude(ending, value)
  local run = session.run
  local saved, trouble = true, nil
  if run.outputs then
    saved, trouble = pcall(function()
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
    if not run.in_host and run.rows[1] then
      print(Results.new(run.rows))
    end
    status, reason = 130, ("interrupted after %d rows"):format(#run.rows)
  elseif ending == "raised" then
    local message = tostring(value)
    local failed = core.error_kind(message) == "runtime"
    status, reason = failed and (status == 1 and 1 or 3) or 2, message
  elseif ending == "stopped" and value ~= 0 then
    status = value
  end
  if not saved then
    return status == 0 and 3 or status, (reason and reason .. "\nblasbench: " or "") .. trouble
  end
  return status, reason
end

---The same, after the script's own last word.
---@param ending "returned"|"raised"|"stopped"|"interrupted"
---@param value any
---@return integer
---@return string?
function exit_status.finalize(ending, value)
  local status, reason = conclude(ending, value)
  local ok, own_status, own_reason = pcall(session.run.on_exit or function() end, status, reason)
  if not ok then
    return status == 0 and 2 or status, "on_exit: " .. tostring(own_status)
  elseif own_status and math.type(own_status) == "integer" then
    return own_status, own_reason
  end
  return status, reason
end

return exit_status
