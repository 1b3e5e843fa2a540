-- Files, with errors that name them. One that cannot be read is the user's mistake; one that cannot
-- be written is a failure.
local core = require "blasbench.core"

local files = {}

---Passes on what a function of io has returned, unless that is an error.
---@generic T
---@param path string
---@param result T?
---@param cause? string
---@return T
function files.written(path, result, cause)
  if not result then
    core.runtime_error(("cannot write %s: %s"):format(path, (tostring(cause):gsub("^.*: ", ""))))
  end
  return result
end

---@param path string
function files.check_writable(path)
  if core.file_size(path) then
    files.written(path, io.open(path, "ab")):close()
  else
    files.written(path, core.writable(path:match "^.*/" or "."))
  end
end

---@param path string
---@param content string
function files.write(path, content)
  local file <close> = files.written(path, io.open(path, "wb"))
  files.written(path, file:write(content))
  files.written(path, file:flush())
end

---@param path string
---@return file*
function files.open(path)
  local file, cause = io.open(path, "rb")
  if file and select(2, file:read(0)) then
    file:close()
    file = nil
  end
  return file or core.usage_error("cannot read " .. (cause or path .. ": it is not a file"))
end

return files
