-- The record of a run, in JSON Lines: a header, then a row to a line.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local files = require "blasbench.util.files"
local json = require "blasbench.dkjson"
local result_fields = require "blasbench.schema.result_fields"
local text = require "blasbench.util.text"

local jsonl = {}

jsonl.VERSION = 1

---@type string[]
jsonl.header_fields = {
  "blasbench", "version", "command", "started", "host", "rank", "tasks", "shard", "device", "card",
  "uuid", "capability", "processors", "memory_bytes", "l2_bytes", "power_limit_w", "max_clock_mhz",
  "memory_gbps", "driver_version", "cuda_version", "library", "library_version", "environment",
}

---A header's command, as a shell would take it.
---@param command any
---@return string
function jsonl.command_text(command)
  local words = {}
  for index, word in ipairs(type(command) == "table" and command or { command }) do
    word = text.printable(tostring(word))
    words[index] = word:find "^[%w_@%%+=:,./-]+$" and word or "'" .. word:gsub("'", "'\\''") .. "'"
  end
  return table.concat(words, " ")
end

-- dkjson writes 14 digits, which would change a scalar, and so the case.
local in_full = {
  __tojson = function(box)
    return math.abs(box.value) < math.huge and core.number_text(box.value) or "null"
  end,
}

---@param value any
---@return any
local function prepared(value)
  if math.type(value) == "float" then
    return setmetatable({ value = value }, in_full)
  elseif type(value) == "string" then
    return text.valid(value)
  elseif type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = prepared(item)
  end
  return setmetatable(copy, { __jsontype = value[1] == nil and "object" or "array" })
end

---@param value any
---@return string
function jsonl.json(value)
  local order = type(value) == "table" and text.sorted_keys(value) or nil
  return json.encode(prepared(value), { keyorder = order })
end

---@param header table<string, any>
---@return string
function jsonl.header_line(header)
  return json.encode(prepared(header), { keyorder = jsonl.header_fields }) .. "\n"
end

---@param row bb.Row
---@return string
function jsonl.row_line(row)
  return json.encode(prepared(row), { keyorder = fields.of { row } }) .. "\n"
end

---@param line string
---@return table?
function jsonl.decode(line)
  local row = core.decode_flat(line)
  if row then
    return row
  end
  local ok, value, after = pcall(json.decode, line, 1, nil, nil)
  if not ok or type(value) ~= "table" or line:find("%S", after) then
    return nil
  end
  -- JSON has one kind of number, and other tools write 128 back as 128.0.
  for name, item in pairs(value) do
    value[name] = type(item) == "number" and math.tointeger(item) or item
  end
  return value
end

---The types of the fields that blasbench computes with. Any other field may hold a string, a number
---or a boolean.
local kind_of = { routine = "string", type = "string", impl = "string", label = "string" }
for _, field in ipairs(result_fields.list) do
  kind_of[field.name] = field.type
end

local STATUSES = { ok = true, wrong = true, unsupported = true, error = true, planned = true }

---@param row table?
---@return string? why it is no row
local function fault_of(row)
  if not row or row.routine == nil or row.status == nil then
    return "this line is not a row"
  elseif not STATUSES[row.status] then
    return "this row's status is not ok, wrong, unsupported, error or planned"
  end
  for name, value in pairs(row) do
    local kind = type(value)
    if kind ~= (kind_of[name] or kind) or kind == "table" or type(name) ~= "string" then
      local wanted = kind_of[name] or "number, a boolean or a string"
      return ("this row's %s is not a %s"):format(text.printable(tostring(name)), wanted)
    elseif value == math.huge or value == -math.huge then
      return ("this row's %s is not finite"):format(text.printable(name))
    end
  end
  return nil
end

---@param path string
---@param header table?
local function check_header(path, header)
  if not header or math.type(header.blasbench) ~= "integer" then
    core.usage_error(
      path .. ' is not a record: it must be UTF-8, and start with {"blasbench": 1, ...}'
    )
    return
  elseif header.blasbench > jsonl.VERSION then
    local message = "%s has format %d, and this blasbench reads up to %d; use a newer one"
    core.usage_error(message:format(path, header.blasbench, jsonl.VERSION))
  end
  for _, name in ipairs(jsonl.header_fields) do
    if type(header[name]) == "table" and name ~= "command" and name ~= "environment" then
      core.usage_error(("%s:1: the header's %s is not a number or a string"):format(path, name))
    end
  end
end

---Whether a file has nothing but the start of a header, as a full disk may leave.
---@param path string
---@return boolean
function jsonl.is_stub(path)
  local file <close> = files.open(path)
  local start = file:read(1 << 20) or ""
  return start:sub(1, 13) == ('{"blasbench":'):sub(1, #start) and not start:find "[\n\r]"
    and not jsonl.decode(start)
end

---Rows, with the header that says where they were taken.
---@class bb.RecordFile
---@field name? string
---@field fail? fun(reason: string) from bb.apart: records that the device has failed
---@field header table<string, any>
---@field rows bb.Row[]

---@class bb.Record: bb.RecordFile
---@field name string its path
---@field notice? string for the user
---@field intact integer the bytes before a last line that was cut off, or else all
---@field open_line boolean whether those bytes lack their last line's end

---@param path string
---@return bb.Record
function jsonl.read(path)
  if type(path) ~= "string" then
    core.usage_error "load needs the path of a .jsonl record"
  end
  local file <close> = files.open(path)
  local found, number = { name = path, rows = {}, intact = 0, open_line = false }, 0
  for line in file:lines "L" do
    number = number + 1
    local body, ended = number == 1 and line:gsub("^\u{FEFF}", "") or line, line:sub(-1) == "\n"
    if body:find "%S" then
      local value = jsonl.decode(body)
      local fault = found.header and fault_of(value)
      if not found.header then
        check_header(path, value)
        found.header = value
      elseif not fault then
        found.rows[#found.rows + 1] = value
      elseif value and value.blasbench then
        local message = "%s:%d: another record starts here; keep each in a file"
        core.usage_error(message:format(path, number))
      elseif ended or value then
        core.usage_error(("%s:%d: %s; mend or remove it"):format(path, number, fault))
      else
        found.notice = ("%s:%d: the last line was cut off, and is left out"):format(path, number)
        break
      end
    end
    found.intact, found.open_line = found.intact + #line, not ended
  end
  check_header(path, found.header)
  return found
end

return jsonl
