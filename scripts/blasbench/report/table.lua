-- Rows as a table for a terminal. What is the same in every row is said once, above it.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local keys = require "blasbench.schema.keys"
local result_fields = require "blasbench.schema.result_fields"
local text = require "blasbench.util.text"
local units = require "blasbench.schema.units"

local report = {}

---Shown whenever a row has them. Any other key is shown only if some row departs from its default.
local essential = {
  routine = true, type = true, impl = true, device = true, mode = true, cache = true, fill = true,
  label = true, seconds = true, warmup = true, repeats = true,
}

---The row that the same routine, type, dimensions and flags would give with all else left out.
---@param row bb.Row
---@return table<string, any>
local function plainest(row)
  local case = { routine = row.routine, type = row.type, device = row.device }
  for _, key in ipairs(keys.list) do
    if key.group == "dimension" or key.group == "flag" then
      case[key.name] = row[key.name]
    end
  end
  return core.plan(case, true) or {}
end

---@param rows bb.Row[]
---@return string[] the fields that describe the cases and are worth a reader's time
local function case_fields(rows)
  local unusual, is_case_field, names = {}, {}, {}
  for _, row in ipairs(rows) do
    local plain = plainest(row)
    for name, value in pairs(row) do
      if is_case_field[name] == nil then
        is_case_field[name] = not result_fields.find(name, row)
      end
      unusual[name] = unusual[name]
        or value ~= plain[name] and (name ~= "algo" or value ~= "h1" and value ~= -1)
          and (name ~= "shared" or value ~= 0)
    end
  end
  for _, name in ipairs(fields.of(rows)) do
    local group = keys.by_name[name] and keys.by_name[name].group
    local wanted = essential[name] or group == "dimension" or group == "flag" or unusual[name]
    if wanted and name ~= "size" and is_case_field[name] then
      names[#names + 1] = name
    end
  end
  return names
end

---@param rows bb.Row[]
---@param name string
---@param among? fun(row: bb.Row): boolean
---@return boolean constant
---@return any value
local function constant(rows, name, among)
  local seen, value = false, nil
  for _, row in ipairs(rows) do
    if not among or among(row) then
      if seen and row[name] ~= value then
        return false
      end
      seen, value = true, row[name]
    end
  end
  return true, value
end

---@param row bb.Row
---@return boolean
local function is_ok(row)
  return row.status == "ok"
end

---@param words string[]
---@return string
local function wrapped(words)
  local lines = { words[1] }
  for index = 2, #words do
    local joined = lines[#lines] .. "  " .. words[index]
    lines[#joined <= 100 and #lines or #lines + 1] = #joined <= 100 and joined or words[index]
  end
  return table.concat(lines, "\n")
end

---@param rows table<string, any>[]
---@param name string
---@return boolean
local function is_worth_showing(rows, name)
  if name == "seed" then
    return not constant(rows, name)
  end
  local field = result_fields.find(name)
  local usual = field and field.usual
  for _, row in ipairs(rows) do
    local excused = name == "checked" and not is_ok(row)
    if row[name] ~= nil and row[name] ~= usual and not excused then
      return true
    end
  end
  return false
end

---Some fields of rows as cells of text. One that says nothing of any row is left out.
---@param rows table<string, any>[]
---@param wanted string[]
---@return string[][] lines the headings, and then one for each row
---@return boolean[] numeric by column
function report.cells(rows, wanted)
  if
    type(rows) ~= "table"
    or type(wanted) ~= "table"
    or next(rows) and type(rows[1]) ~= "table"
  then
    core.usage_error(
      "table takes lists of rows and of fields, as in bb.table(rows, { 'm', 'gflops' })"
    )
  end
  local lines, to_right, names = {}, {}, {}
  for _, name in ipairs(wanted) do
    if is_worth_showing(rows, name) then
      names[#names + 1] = name
    elseif rows[1] and not fields.is_known(name) then
      core.usage_error(text.unknown("field", tostring(name), fields.of(rows), "no row has it"))
    end
  end
  for index = 1, #rows + 1 do
    lines[index] = {}
  end
  for column, name in ipairs(names) do
    local numbers = {}
    for _, row in ipairs(rows) do
      numbers[#numbers + 1] = type(row[name]) == "number" and row[name] or nil
    end
    local heading, format = units.of(name, numbers)
    lines[1][column], to_right[column] = text.printable(heading), numbers[1] ~= nil
    for index, row in ipairs(rows) do
      local cell = format(row[name])
      if name == "reason" and not row.reason then
        cell = ""
      elseif name == "error_ratio" and not is_ok(row) then
        cell = "-"
      end
      lines[index + 1][column] = cell
    end
  end
  return lines, to_right
end

---@param rows table<string, any>[]
---@param wanted string[]
---@return string
function report.table(rows, wanted)
  return text.columns(report.cells(rows, wanted))
end

---@param rows bb.Row[]
---@return boolean
local function compares_algorithms(rows)
  for _, row in ipairs(rows) do
    if row.algorithm and (row.algo ~= "h1" or row.status == "planned") then
      return true
    end
  end
  return false
end

---@param rows bb.Row[]
---@return string
local function raw_samples(rows)
  local lines = { "" }
  for index, row in ipairs(rows) do
    lines[#lines + 1] = row.raw_us and ("samples of row %d (us): %s"):format(index, row.raw_us)
  end
  return (lines[2] and "\n" or "") .. table.concat(lines, "\n")
end

---What a table of results shows.
---@param rows bb.Row[] one or more
---@return string[] once each as name=value
---@return string[] columns
function report.layout(rows)
  local once, columns = {}, {}
  ---@param name string
  ---@param among? fun(row: bb.Row): boolean
  local function place(name, among)
    local same, value = constant(rows, name, among)
    if not same then
      columns[#columns + 1] = name
    elseif value ~= nil then
      once[#once + 1] = text.printable(name .. "=" .. text.of(value))
    end
  end
  for _, name in ipairs(case_fields(rows)) do
    place(name)
  end
  local routine = catalog.find_routine(rows[1].routine)
  if routine and not routine.has_operands then
    place "args"
  end
  place("method", is_ok)
  place("checked", is_ok)
  place("emulated", is_ok)
  place("mantissa_bits", is_ok)

  local _, status = constant(rows, "status")
  local measures = status == "planned" and { "flops", "bytes" } or result_fields.columns()
  for _, name in ipairs(measures) do
    local same, value = constant(rows, name, status ~= "planned" and is_ok or nil)
    columns[#columns + 1] = (not same or value ~= nil) and name or nil
  end
  if status ~= "planned" then
    place("in_l2", is_ok)
    place("throttle", is_ok)
  end
  columns[#columns + 1] = "settled"
  columns[#columns + 1] = "status"
  columns[#columns + 1] = compares_algorithms(rows) and "algorithm" or nil
  columns[#columns + 1] = status ~= "ok" and status ~= "planned" and "reason" or nil
  return once, columns
end

---@param rows bb.Row[]
---@return string
function report.render(rows)
  if not rows[1] then
    return "no rows"
  end
  local once, columns = report.layout(rows)
  return wrapped(once) .. "\n\n" .. report.table(rows, columns) .. raw_samples(rows)
end

return report
