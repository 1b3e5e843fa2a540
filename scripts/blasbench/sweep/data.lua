-- The key `data`: a script's own contents for a case's operands. While a sweep is planned, this
-- finds them, checks their shapes and hashes them. data_load.lua puts them on the device.
local Array = require "blasbench.arrays.array"
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local data_text = require "blasbench.schema.data_text"
local keys = require "blasbench.schema.keys"
local text = require "blasbench.util.text"

---The contents of one operand.
---@class bb.OperandData
---@field array bb.Array
---@field type? string The type that it needs, if that is not simply its own.
---@field operand? bb.Operand Only an operand of a routine has this.
---@field has_layout? boolean The array is already laid out as the operand is.

---The data of one sweep.
---@class bb.SweepData
---@field private arrays table<any, bb.Array> By path, buffer or list, or by the hash of contents.
---@field private values table<bb.LazyCase, table<string, any>> What a case's functions returned.
---@field private unused table<string, string|false> By operand: an error, or false once used.
local SweepData = {}
SweepData.__index = SweepData

---Stands for the value of a function that is running.
local RUNNING = {}

---@return bb.SweepData
function SweepData.new()
  local values = setmetatable({}, { __mode = "k" })
  return setmetatable({ arrays = {}, values = values, unused = {} }, SweepData)
end

---Returns what the case gives for each operand.
---@param case bb.LazyCase
---@return table<string, any>
function SweepData.given(case)
  local given = case.view.data
  if type(given) == "string" then
    return data_text.sources(given)
  elseif type(given) ~= "table" then
    core.usage_error(data_text.USAGE)
  end
  for name in pairs(given) do
    if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
      core.usage_error(data_text.USAGE)
    end
  end
  return given
end

---Equal contents are kept only once, however many cases have them.
---@private
---@param array bb.Array
---@return bb.Array
function SweepData:shared(array)
  local id = "\0" .. array.name .. array:hash()
  self.arrays[id] = self.arrays[id] or array
  return self.arrays[id]
end

---A list is kept in double precision, so that it has one hash whatever the type of the case is.
---@param list any[]
---@param name string
---@return bb.Array
local function array_of_list(list, name)
  local type_name = "f64"
  for _, element in ipairs(list) do
    if type(element) == "string" then
      type_name = "cf64"
    end
  end
  local bytes = core.encode_list(type_name, list, "data: " .. name)
  return Array.of_bytes("list", type_name, #list, bytes)
end

---Returns the data that a case has for an operand.
---@private
---@param case bb.LazyCase
---@param name string
---@return bb.Array? array Nil while the operand's function is running.
function SweepData:value(case, name)
  local known = self.values[case] or {}
  self.values[case] = known
  if known[name] then
    return known[name] ~= RUNNING and known[name] or nil
  end
  local value = SweepData.given(case)[name]
  local is_computed = type(value) == "function"
  if is_computed then
    known[name] = RUNNING
    value = value(case.view)
  end

  if is_computed and Array.is_buffer(value) then
    -- The function may fill the same buffer again for the next case.
    value = self:shared(Array.of_bytes("buffer", value.type, #value, value:bytes()))
  elseif type(value) == "string" or Array.is_buffer(value) then
    local make = type(value) == "string" and Array.of_file or Array.of_buffer
    self.arrays[value] = self.arrays[value] or make(value)
    value = self.arrays[value]
  elseif type(value) ~= "table" or (next(value) and value[1] == nil) then
    local message = "data: %s must be a buffer, a list of numbers, a path, or a function that "
      .. "returns one (got %s)"
    core.usage_error(message:format(name, value == nil and "nil" or "a " .. type(value)))
  elseif is_computed then
    value = self:shared(array_of_list(value, name))
  else
    self.arrays[value] = self.arrays[value] or array_of_list(value, name)
    value = self.arrays[value]
  end
  known[name] = value
  return value
end

-- Sizes that come from the data

---A case with these sizes shows which key each extent of an operand comes from.
local PROBE_SIZES = { m = 1013, n = 1009, k = 997, nrhs = 991 }

---@param case bb.LazyCase
---@return table<string, bb.Operand>
local function probe_operands(case)
  local routine = catalog.routine(case.view.routine)
  local probe = { routine = case.view.routine, device = case.view.device }
  for name, size in pairs(PROBE_SIZES) do
    probe[name] = size
  end
  for _, key in ipairs(keys.list) do
    local shapes_operands = key.group == "flag" or key.name == "epilogue"
    if shapes_operands and routine.has[key.name] and case.given[key.name] ~= nil then
      probe[key.name] = case.view[key.name]
    end
  end
  return core.operands(probe)
end

---Returns a value's shape as an operand. A buffer or a list has a shape only as a vector.
---@param value bb.Array
---@param operand bb.Operand
---@return integer[]
local function shape_as(value, operand)
  local shape = value.shape
  if not shape then
    return operand.is_vector and { value.length } or {}
  elseif operand.is_vector and #shape == 2 and (shape[1] == 1 or shape[2] == 1) then
    return { shape[1] * shape[2] }
  end
  return shape
end

---@param operand bb.Operand
---@return integer
local function rank_of(operand)
  return operand.is_vector and 1 or 2
end

---Returns the extent of an operand's data that corresponds to a dimension, if there is one.
---@private
---@param case bb.LazyCase
---@param name string
---@param operand bb.Operand
---@param key string
---@return integer?
function SweepData:extent(case, name, operand, key)
  for from_end = 0, rank_of(operand) - 1 do
    if operand.shape[#operand.shape - from_end] == PROBE_SIZES[key] then
      local value = self:value(case, name)
      local shape = value and shape_as(value, operand) or {}
      if #shape >= rank_of(operand) then
        return shape[#shape - from_end]
      end
    end
  end
  return nil
end

---Returns the value of a dimension, such as m, that the case's data shows.
---@param case bb.LazyCase
---@param key string
---@return integer?
function SweepData:dimension(case, key)
  local given, operands = SweepData.given(case), probe_operands(case)
  -- Functions come last, since they may ask for the sizes that the others give.
  for _, wants_function in ipairs { false, true } do
    for _, name in ipairs(text.sorted_keys(given)) do
      if operands[name] and (type(given[name]) == "function") == wants_function then
        local extent = self:extent(case, name, operands[name], key)
        if extent then
          return extent
        end
      end
    end
  end
  return nil
end

---@param name string
---@param routine_name string
---@param operands table<string, bb.Operand>
---@return string
local function unknown_operand(name, routine_name, operands)
  local names = text.sorted_keys(operands)
  local advice = ("%s has %s"):format(routine_name, table.concat(names, ", "))
  return text.unknown("operand", name, names, advice)
end

---If no name is an operand's, that explains a missing size better than the size's own error does.
---@param case bb.LazyCase
local function check_operand_names(case)
  local operands, names = probe_operands(case), text.sorted_keys(SweepData.given(case))
  for _, name in ipairs(names) do
    if operands[name] then
      return
    end
  end
  if names[1] then
    core.usage_error("data: " .. unknown_operand(names[1], case.view.routine, operands))
  end
end

---Gives a case the dimensions and the batch count that it lacks, as far as its data shows them.
---@param case bb.LazyCase
function SweepData:complete_sizes(case)
  local routine, given = catalog.routine(case.view.routine), case.given
  if not routine.has_operands then
    return
  end
  for key in pairs(PROBE_SIZES) do
    if routine.has[key] and given[key] == nil and given.size == nil then
      given[key] = case.view[key]
      if given[key] == nil then
        check_operand_names(case)
      end
    end
  end
  if not routine.has.batch or given.batch ~= nil then
    return
  end
  local operands = probe_operands(case)
  for _, name in ipairs(text.sorted_keys(SweepData.given(case))) do
    local shape = operands[name] and shape_as(assert(self:value(case, name)), operands[name]) or {}
    if operands[name] and #shape > rank_of(operands[name]) and shape[1] > 1 then
      given.batch = shape[1]
    end
  end
end

-- Checking an array against its operand

---@param shape integer[]
---@return string
local function without_ones(shape)
  return (table.concat(shape, " ") .. " "):gsub("%f[%d]1 ", ""):match "^%s*(.-)%s*$"
end

---A dimension of 1 may be left out or added, since it does not move any element.
---@param shape integer[]
---@param operand bb.Operand
---@return boolean
local function has_shape_of(shape, operand)
  if #shape == #operand.shape and not operand.is_vector then
    return Array.shape_text(shape) == Array.shape_text(operand.shape)
  end
  return without_ones(shape) == without_ones(operand.shape)
end

---Returns whether an array already has an operand's layout, or raises an error if it does not fit.
---@param array bb.Array
---@param name string
---@param operand bb.Operand
---@param row bb.Row
---@return boolean
local function check_fit(array, name, operand, row)
  local needed = Array.shape_text(operand.shape)
  local shape, length = array.shape, array.length
  if shape and has_shape_of(shape, operand) then
    return false
  elseif shape and not (operand.is_packed and #shape == 1) then
    local message = "data: %s has the shape %s, but %s needs %s in this %s"
    if row.size then
      message = message .. "; give m, n or k in place of size, and the rest will come from the file"
    end
    local path = text.printable(array.name)
    core.usage_error(message:format(path, Array.shape_text(shape), name, needed, row.routine))
  elseif length >= operand.length and length <= operand.padded_length then
    return true
  elseif not (operand.is_dense and length == Array.count(operand.shape)) then
    local message = "data: %s for %s has %d elements, but this %s needs %.0f, for the shape %s"
    local source = shape and text.printable(array.name) or "the " .. array.name
    core.usage_error(message:format(source, name, length, row.routine, operand.length, needed))
  end
  return false
end

---Returns the data for an operand of a routine, or nil if this case has no such operand.
---@private
---@param case bb.LazyCase
---@param name string
---@param row bb.Row
---@param operands table<string, bb.Operand>
---@return bb.OperandData?
function SweepData:for_operand(case, name, row, operands)
  local operand = operands[name]
  if keys.by_name[name] and catalog.routine(row.routine).has[name] then
    core.usage_error(("data: %s is a single number, so give it as a key of the case"):format(name))
  elseif not operand then
    return nil
  elseif not operand.is_input then
    core.usage_error(("data: %s only writes %s, so it can have no data"):format(row.routine, name))
  end
  local array = assert(self:value(case, name))
  return { array = array, operand = operand, has_layout = check_fit(array, name, operand, row) }
end

---Finds a planned case's data, and names and hashes it in the row.
---@param case bb.LazyCase
---@param planned bb.Planned
function SweepData:plan(case, planned)
  local row, data, words = planned.row, {}, {}
  local operands = catalog.routine(row.routine).has_operands and core.operands(row)
  for _, name in ipairs(text.sorted_keys(SweepData.given(case))) do
    if operands then
      data[name] = self:for_operand(case, name, row, operands)
    else
      local type_name, is_taken = planned.runner.type_of_data(name)
      if is_taken then
        data[name] = { array = assert(self:value(case, name)), type = type_name }
      end
    end

    if data[name] then
      self.unused[name] = false
      table.insert(words, data_text.entry(name, data[name].array))
    elseif self.unused[name] == nil and operands then
      self.unused[name] = unknown_operand(name, row.routine, operands)
    elseif self.unused[name] == nil then
      self.unused[name] = text.unknown("operand", name, {}, "name it in the kernel's args")
    end
  end
  if words[1] then
    planned.data, row.data = data, text.valid(table.concat(words, " "))
  end
end

---Raises an error for an operand that was given, but that no case has.
function SweepData:check_all_used()
  for _, name in ipairs(text.sorted_keys(self.unused)) do
    if self.unused[name] then
      core.usage_error("data: " .. self.unused[name])
    end
  end
end

return SweepData
