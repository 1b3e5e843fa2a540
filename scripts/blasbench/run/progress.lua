-- One line on a terminal that says what is running and how long the rest will take.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"

---@class bb.Progress
---@field private rows bb.Row[]
---@field private index integer
---@field private shown boolean
---@field private start number
---@field private done { work: number, held: number }
---@field private left { work: number, held: number }
local Progress = {}
Progress.__index = Progress

local CLEAR = "\r\27[K"

---The FLOPs that take about as long as setting up a case, by the kind of device.
local FLOPS_PER_UNIT = { cpu = 1e9, gpu = 1e11 }

---Only the ratios matter: the clock scales them to the device at hand.
---@param row bb.Row
---@return number
local function work_of(row)
  local flops_per_unit = FLOPS_PER_UNIT[catalog.capabilities(row.device).kind]
  return 1 + (row.bytes or 0) / 2e7 + (row.flops or 0) / flops_per_unit
end

---@param rows bb.Row[]
---@param wanted boolean
---@return bb.Progress
function Progress.new(rows, wanted)
  local done, left = { work = 0, held = 0 }, { work = 0, held = 0 }
  for _, row in ipairs(rows) do
    left.work, left.held = left.work + work_of(row), left.held + (row.seconds or 0)
  end
  local shown = wanted and core.stderr_is_terminal()
  return setmetatable(
    { rows = rows, index = 0, shown = shown, start = core.now(), done = done, left = left },
    Progress
  )
end

---@param seconds number
---@return string
local function clock(seconds)
  local whole = math.ceil(math.min(seconds, 1e9))
  return ("%d:%02d"):format(whole // 60, whole % 60)
end

---Says that some more rows are about to be measured together.
---@param count integer
function Progress:next(count)
  if not self.shown then
    return
  end
  local index = self.index + 1
  self.index = self.index + count
  local row, done, left = self.rows[index], self.done, self.left
  local estimate = "estimating"
  if index > 1 then
    local pace = math.max(core.now() - self.start - done.held, 0) / done.work
    estimate = clock(pace * left.work + left.held) .. " left"
  end
  local line = ("[%d/%d] %s  %s"):format(index, #self.rows, estimate, fields.summary(row))
  io.stderr:write(CLEAR, line:sub(1, 79))
  local work, held = count * work_of(row), count * (row.seconds or 0)
  done.work, done.held = done.work + work, done.held + held
  left.work, left.held = left.work - work, left.held - held
end

---Leaves the line empty for what comes next.
function Progress.clear()
  io.stderr:write(CLEAR)
end

function Progress:__close()
  if self.shown then
    Progress.clear()
  end
end

return Progress
