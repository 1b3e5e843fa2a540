-- The key `data` as text. A user writes "A=a.npy,B=b.npy". A row has each source with a hash of its
-- contents, as in "A=a.npy#0123456789abcdef B=list#fedcba9876543210".
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local data_text = {}

data_text.USAGE = "data must give operands by name, such as { A = 'a.npy' } or 'A=a.npy'"

local NAME = "[%a_][%w_]*"
local HASH = "#" .. ("%x"):rep(16)
local ENTRY = ("(%s)=(.-)(%s) ?"):format(NAME, HASH)

---Returns one operand's part of a row's text. The parts are joined by spaces.
---@param name string
---@param array bb.Array
---@return string
function data_text.entry(name, array)
  return ("%s=%s#%s"):format(name, array.name, array:hash())
end

---Returns whether a value is text in the form that a row has.
---@param value any
---@return boolean
function data_text.has_hashes(value)
  return type(value) == "string" and value:find(HASH .. "$") ~= nil
end

---Returns the source of each operand, from either form. A comma that no name and "=" follow is part
---of a path.
---@param spelling string
---@return table<string, string>
function data_text.sources(spelling)
  local separated
  if data_text.has_hashes(spelling) then
    separated = spelling:gsub(ENTRY, "%1=%2\0")
  else
    separated = spelling:gsub(",%s*(" .. NAME .. "=)", "\0%1")
  end
  local sources = {}
  for part in separated:gmatch "[^\0]+" do
    local name, path = part:match("^(" .. NAME .. ")=(.+)$")
    if not name or sources[name] then
      local message = "%s, each once (got '%s')"
      core.usage_error(message:format(data_text.USAGE, text.printable(spelling)))
    end
    sources[name] = path
  end
  return sources
end

---Returns a row's text without the paths, so that a file is the same data wherever it lies.
---@param spelling string
---@return string
function data_text.contents(spelling)
  return (spelling:gsub(ENTRY, "%1%3 "))
end

---Returns whether a row's text names these sources, among any others.
---@param spelling string
---@param wanted string|table<string, string>
---@return boolean
function data_text.has_sources(spelling, wanted)
  if type(wanted) == "string" then
    wanted = data_text.sources(wanted)
  end
  local sources = data_text.sources(spelling)
  for name, path in pairs(wanted) do
    if sources[name] ~= path then
      return false
    end
  end
  return true
end

return data_text
