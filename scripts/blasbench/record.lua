-- The record of a run, in JSON Lines: a header, then a row to a line.
local core = require "blasbench.core"
local fields = require "blasbench.fields"
local json = require "blasbench.dkjson"
local text = require "blasbench.text"

local record = {}

record.VERSION = 1

local header_order = {
  "blasbench", "version", "command", "started", "host", "device", "card", "uuid", "capability",
  "processors", "memory_bytes", "l2_bytes", "power_limit_w", "max_clock_mhz", "memory_gbps",
  "driver_version", "cuda_version", "library", "library_version", "environment",
}

local arithmetic_variables = {
  "^NVIDIA_TF32_OVERRIDE$",
  "^CUBLAS_WORKSPACE_CONFIG$",
  "^CUBLAS_EMULAT",
  "^CUBLAS_FIXEDPOINT_",
}

---@param command string[]
---@param info table<string, any> what is known of the device
---@return table<string, any>
function record.header(command, info)
  local header = {
    blasbench = record.VERSION,
    version = core.version,
    command = command,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    host = core.host_name(),
    environment = {},
  }
  for name, value in pairs(info) do
    header[name] = value
  end
  for name, value in pairs(core.environment()) do
    for _, pattern in ipairs(arithmetic_variables) do
      if name:find(pattern) then
        header.environment[name] = value
      end
    end
  end
  return header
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
function record.json(value)
  local order = type(value) == "table" and text.sorted_keys(value) or nil
  return json.encode(prepared(value), { keyorder = order })
end

---@param header table<string, any>
---@return string
function record.header_line(header)
  return json.encode(prepared(header), { keyorder = header_order }) .. "\n"
end

---@param row bb.Row
---@return string
function record.row_line(row)
  return json.encode(prepared(row), { keyorder = fields.of { row } }) .. "\n"
end

---@param line string
---@return table?
local function decode(line)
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

---@param path string
---@param header table?
local function check_header(path, header)
  if not header or math.type(header.blasbench) ~= "integer" then
    core.refuse(path .. ' is not a record: it must be UTF-8, and start with {"blasbench": 1, ...}')
  elseif header.blasbench > record.VERSION then
    core.refuse(("%s has format %d; read it with a newer blasbench"):format(path, header.blasbench))
  end
end

---@class bb.Record
---@field header table<string, any>
---@field rows bb.Row[]
---@field intact integer the bytes before a last line that was cut off, or else all
---@field open_line boolean whether those bytes lack their last line's end

---@param path string
---@return bb.Record
function record.read(path)
  if type(path) ~= "string" then
    core.refuse "load needs the path of a .jsonl record"
  end
  local file <close>, cause = io.open(path, "rb")
  if not file or select(2, file:read(0)) then
    return core.refuse("cannot read " .. (cause or path .. ": it is not a file"))
  end
  local found, number = { rows = {}, intact = 0, open_line = false }, 0
  for line in file:lines "L" do
    number = number + 1
    local body, ended = line:gsub("^\u{FEFF}", ""), line:sub(-1) == "\n"
    if body:find "%S" then
      local value = decode(body)
      if not found.header then
        check_header(path, value)
        found.header = value
      elseif value and type(value.routine) == "string" and type(value.status) == "string" then
        found.rows[#found.rows + 1] = value
      elseif ended or value then
        core.refuse(("%s:%d: this line is not a row; mend or remove it"):format(path, number))
      else
        break
      end
    end
    found.intact, found.open_line = found.intact + #line, not ended
  end
  check_header(path, found.header)
  return found
end

return record
