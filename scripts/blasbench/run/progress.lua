-- Shows one line on a terminal, which says what is running and how long the rest will take.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"

---The cost of some rows. `work` is in the units of `work_of`. `sustained_seconds` is the time of
---their sustained loads, which is known in advance.
---@alias bb.Cost { work: number, sustained_seconds: number }

---@class bb.Progress
---@field private rows bb.Row[]
---@field private started_rows integer How many rows have been started.
---@field private is_shown boolean
---@field private start_time number
---@field private done bb.Cost
---@field private remaining bb.Cost
local Progress = {}
Progress.__index = Progress

local CLEAR_LINE = "\r\27[K"

---The FLOPs that take about as long as setting up a case, by the kind of device.
local FLOPS_PER_UNIT = { cpu = 1e9, gpu = 1e11 }

---Estimates the work of a row, where setting up a case counts as 1. Only the ratios between rows
---matter, because the time that has passed converts work to seconds.
---@param row bb.Row
---@return number
local function work_of(row)
  local flops_per_unit = FLOPS_PER_UNIT[catalog.capabilities(row.device).kind]
  return 1 + (row.bytes or 0) / 2e7 + (row.flops or 0) / flops_per_unit
end

---@param rows bb.Row[]
---@param is_wanted boolean
---@return bb.Progress
function Progress.new(rows, is_wanted)
  local remaining = { work = 0, sustained_seconds = 0 }
  for _, row in ipairs(rows) do
    remaining.work = remaining.work + work_of(row)
    remaining.sustained_seconds = remaining.sustained_seconds + (row.seconds or 0)
  end
  return setmetatable({
    rows = rows,
    started_rows = 0,
    is_shown = is_wanted and core.stderr_is_terminal(),
    start_time = core.now(),
    done = { work = 0, sustained_seconds = 0 },
    remaining = remaining,
  }, Progress)
end

---@param seconds number
---@return string
local function minutes_and_seconds(seconds)
  local whole = math.ceil(math.min(seconds, 1e9))
  return ("%d:%02d"):format(whole // 60, whole % 60)
end

---Updates the line before the next group of rows is measured.
---@param count integer The number of rows in that group.
function Progress:next(count)
  if not self.is_shown then
    return
  end
  local index = self.started_rows + 1
  self.started_rows = self.started_rows + count
  local row, done, remaining = self.rows[index], self.done, self.remaining
  local estimate = "estimating"
  if index > 1 then
    local work_seconds = math.max(core.now() - self.start_time - done.sustained_seconds, 0)
    local seconds_left = work_seconds / done.work * remaining.work + remaining.sustained_seconds
    estimate = minutes_and_seconds(seconds_left) .. " left"
  end
  local line = ("[%d/%d] %s  %s"):format(index, #self.rows, estimate, fields.summary(row))
  io.stderr:write(CLEAR_LINE, line:sub(1, 79))

  local work = count * work_of(row)
  local sustained_seconds = count * (row.seconds or 0)
  done.work = done.work + work
  done.sustained_seconds = done.sustained_seconds + sustained_seconds
  remaining.work = remaining.work - work
  remaining.sustained_seconds = remaining.sustained_seconds - sustained_seconds
end

---Erases the line, so that other output can use it.
function Progress.clear()
  io.stderr:write(CLEAR_LINE)
end

function Progress:__close()
  if self.is_shown then
    Progress.clear()
  end
end

return Progress
