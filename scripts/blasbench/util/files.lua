-- Opens and writes files, with error messages that name the file. A file that cannot be read is a
-- usage error. A file that cannot be written is a runtime error.
local core = require "blasbench.core"

local files = {}

---Checks what an operation that writes to `path` returned. Returns its result, or raises its error.
---@generic T
---@param path string
---@param result T?
---@param cause? string
---@return T
function files.check_write(path, result, cause)
  if not result then
    core.runtime_error(("cannot write %s: %s"):format(path, (tostring(cause):gsub("^.*: ", ""))))
  end
  return result
end

---Raises an error if the file cannot be written. The file is neither created nor changed.
---@param path string
function files.check_writable(path)
  if core.file_size(path) then
    files.check_write(path, io.open(path, "ab")):close()
  else
    files.check_write(path, core.writable(path:match "^.*/" or "."))
  end
end

---@param path string
---@param content string
function files.write(path, content)
  local file <close> = files.check_write(path, io.open(path, "wb"))
  files.check_write(path, file:write(content))
  files.check_write(path, file:flush())
end

---Opens a file for reading.
---@param path string
---@return file*
function files.open(path)
  local file, cause = io.open(path, "rb")
  -- A directory can be opened, but reading it gives an error.
  if file and select(2, file:read(0)) then
    file:close()
    file = nil
  end
  if not file then
    core.usage_error("cannot read " .. (cause or path .. ": it is not a file"))
  end
  return file --[[@as file*]]
end

return files
