-- Functions on plain lists of rows.
local core = require "blasbench.core"

local list = {}

---@param rows any
---@return boolean
local function is_list_of_rows(rows)
  if type(rows) ~= "table" then
    return false
  end
  -- A row of a summary has a count of rows in place of a status.
  return next(rows) == nil or (type(rows[1]) == "table" and (rows[1].status or rows[1].rows) ~= nil)
end

---Joins lists of rows into a new one. Anything else is a usage error.
---@param ... bb.Row[]
---@return bb.Row[]
function list.join(...)
  local all = {}
  for _, rows in ipairs { ... } do
    if not is_list_of_rows(rows) then
      core.usage_error "results takes lists of rows, as in bb.results(first, second, { row })"
    end
    table.move(rows, 1, #rows, #all + 1, all)
  end
  return all
end

---Returns how many cases did not run because the run was cut short.
---@param rows bb.Row[] All the rows of one run, in order.
---@return integer
function list.cases_left(rows)
  local last_on_device, left = {}, 0
  for _, row in ipairs(rows) do
    last_on_device[tostring(row.device)] = row
  end
  for _, row in pairs(last_on_device) do
    left = left + (row.cases_left or 0)
  end
  return left
end

return list
