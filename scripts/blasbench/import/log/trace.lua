-- Runs a program with the logs of cuBLAS and cuBLASLt switched on. Each process writes its own
-- files, which are joined at the end. cuBLASLt would truncate a shared file in every new process.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local options = require "blasbench.run.options"
local launcher = require "blasbench.run.launcher"
local program = require "blasbench.util.program"
local session = require "blasbench.run.session"

local trace = {}

---Joins the files of a folder into one log, and then removes the folder.
---@param folder string
---@param path string
---@param command_ran boolean If it did not run and left no files, an earlier log is kept.
---@return integer bytes
local function join(folder, path, command_ran)
  -- Each name is followed by a slash. Only "." and ".." have no letter.
  local names = files.check_write(path, core.list_folder(folder))
  local mode = (command_ran or names:find "%a") and "wb" or "ab"
  local log <close> = files.check_write(path, io.open(path, mode))
  local bytes = 0
  for name in names:gmatch "(%a[^/]*)/" do
    local part <close> = files.open(folder .. "/" .. name)
    local last_byte = "\n"
    for chunk in part:lines(1 << 20) do
      files.check_write(path, log:write(chunk))
      bytes = bytes + #chunk
      last_byte = chunk:sub(-1)
    end
    if last_byte ~= "\n" then
      files.check_write(path, log:write "\n")
    end
  end
  files.check_write(path, log:flush())
  for name in names:gmatch "(%a[^/]*)/" do
    os.remove(folder .. "/" .. name)
  end
  os.remove(folder)
  return bytes
end

---Runs a command, which is a list of words, with cuBLAS's logs on. Returns its exit status, and the
---size of the log in bytes.
---@param path string The log's path, with %h and %r as in --out.
---@param command string[]
---@return integer status The command's exit status, as a shell reports it.
---@return integer bytes The size of the log.
function trace.run(path, command)
  options.check_common()
  if type(path) ~= "string" or not program.is_command(command) then
    core.usage_error "trace takes the path of a log, and a command as a list of strings"
  end
  path = launcher.path(path)
  files.check_writable(path)
  if (core.file_size(path) or 0) > 0 and not session.run.settings.force then
    core.usage_error(path .. " exists; replace it with --force")
  end
  local parent = path:match "^.*/" or ""
  local folder = files.check_write(path, core.make_folder(parent .. "blasbench-log."))
  if folder:find("%i", 1, true) then
    os.remove(folder)
    core.usage_error "cuBLAS would replace the %i in the log's folder; choose another"
  end
  local status = program.run(command, {
    CUBLASLT_LOG_LEVEL = "2",
    CUBLASLT_LOG_FILE = folder .. "/lt.%i",
    CUBLAS_LOGINFO_DBG = "1",
    CUBLAS_LOGDEST_DBG = folder .. "/classic.%i",
    CUBLASLT_LOG_MASK = false,
  })
  local command_ran = program.why_not_started(status) == nil
  local ok, result = pcall(join, folder, path, command_ran)
  if not ok then
    core.runtime_error(("%s; its parts are kept in %s"):format(result, folder))
  end
  return status, result
end

return trace
