-- blasbench -i, and values as a person wants to read them.
local core = require "blasbench.core"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"

local repl = {}

local WIDTH, MAX_ITEMS, MAX_DEPTH = 96, 100, 4

---@param value any
---@return string
local function literal(value)
  return type(value) == "string" and '"' .. text.printable(value:gsub('[\\"]', "\\%0")) .. '"'
    or text.of(value)
end

---A table as it would be written, on one line if it fits.
---@param value any
---@param depth integer
---@return string
local function written(value, depth)
  if type(value) ~= "table" or getmetatable(value) and getmetatable(value).__tostring then
    return literal(value)
  elseif depth > MAX_DEPTH then
    return "{...}"
  end
  local keys, items = {}, {}
  for index in ipairs(value) do
    keys[index] = index
  end
  local listed = #keys
  for _, key in ipairs(text.sorted_keys(value)) do
    keys[#keys + 1] = not (math.type(key) == "integer" and keys[key] == key) and key or nil
  end
  for index = 1, math.min(#keys, MAX_ITEMS // depth ^ 2) do
    local key = keys[index]
    local is_word = type(key) == "string" and key:find "^[%a_][%w_]*$"
    local name = is_word and key or "[" .. literal(key) .. "]"
    items[index] = (index > listed and name .. " = " or "") .. written(value[key], depth + 1)
  end
  items[#items + 1] = #items < #keys and ("(%d more)"):format(#keys - #items) or nil
  local line, indent = table.concat(items, ", "), ("  "):rep(depth)
  if #line + #indent <= WIDTH and not line:find "\n" then
    return line == "" and "{}" or "{ " .. line .. " }"
  end
  return "{\n" .. indent .. table.concat(items, ",\n" .. indent) .. "\n" .. indent:sub(3) .. "}"
end

---@param value any
---@return boolean
function repl.is_row(value)
  return type(value) == "table"
    and not getmetatable(value)
    and value.routine ~= nil
    and value.status ~= nil
end

---@param value any
---@return string
local function readable(value)
  if repl.is_row(value) then
    return tostring(Results.new { value })
  end
  return type(value) == "table" and written(value, 1) or text.of(value)
end

---@param sign string
---@return string?
local function read_line(sign)
  if core.stdin_is_terminal() then
    io.stdout:write(sign):flush()
  end
  return io.stdin:read "l"
end

---Reads lines until they make a chunk, and runs it.
---@return boolean false at the end of the input
local function take_turn()
  local code = read_line "> "
  while code do
    local chunk, mistake = load("return " .. code, "=(prompt)", "t")
    local unfinished = tostring(mistake):find "<eof>$"
    if not chunk then
      chunk, mistake = load(code, "=(prompt)", "t")
    end
    if chunk then
      local values = table.pack(chunk())
      for index = 1, values.n do
        values[index] = readable(values[index])
      end
      local tall = table.concat(values):find "\n"
      io.stdout:write(table.concat(values, tall and "\n" or "\t"), values[1] and "\n" or ""):flush()
      return true
    end
    unfinished = unfinished or tostring(mistake):find "<eof>$"
    local more = unfinished and read_line ">> " or error(mistake, 0)
    code = code .. "\n" .. more
  end
  return false
end

---An error or Ctrl-C ends only the line that is running.
function repl.run()
  if core.stdin_is_terminal() then
    print(("blasbench %s. The library is bb; Ctrl-D ends."):format(core.version))
    print 'Try: bb.sweep { routine = "gemm", size = { 256, 512 } }'
  end
  repeat
    local ok, outcome = core.recover(take_turn)
    if not ok then
      session.save_failures()
      io.stderr:write(readable(outcome), "\n")
    end
  until ok and not outcome
  io.stdout:write(core.stdin_is_terminal() and "\n" or "")
end

return repl
