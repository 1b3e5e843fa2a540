-- Running a program with cuBLAS's and cuBLASLt's logs on. Each process writes files of its own,
-- since cuBLASLt would otherwise start the one file afresh in each, and they are joined at the end.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local options = require "blasbench.run.options"
local launcher = require "blasbench.run.launcher"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local trace = {}

---@param folder string
---@param path string
---@param ran boolean if the command did not, an earlier log is kept
---@return integer bytes
local function join(folder, path, ran)
  local names, bytes = files.written(path, core.list_folder(folder)), 0
  local log <close> = files.written(path, io.open(path, (ran or names:find "%a") and "wb" or "ab"))
  for name in names:gmatch "(%a[^/]*)/" do
    local part <close> = files.open(folder .. "/" .. name)
    local ending = "\n"
    for piece in part:lines(1 << 20) do
      files.written(path, log:write(piece))
      bytes, ending = bytes + #piece, piece:sub(-1)
    end
    files.written(path, log:write(ending == "\n" and "" or "\n"))
  end
  files.written(path, log:flush())
  for name in names:gmatch "(%a[^/]*)/" do
    os.remove(folder .. "/" .. name)
  end
  os.remove(folder)
  return bytes
end

---@param path string of the log, with %h and %r as in --out
---@param command string[]
---@return integer status the command's, as a shell gives it
---@return integer bytes in the log
function trace.run(path, command)
  options.check_common()
  for _, word in ipairs(type(command) == "table" and command[1] and command or { false }) do
    if type(path) ~= "string" or type(word) ~= "string" then
      core.usage_error "trace takes the path of a log, and a command as a list of strings"
    end
  end
  path = launcher.path(path)
  files.check_writable(path)
  if (core.file_size(path) or 0) > 0 and not session.run.settings.force then
    core.usage_error(path .. " exists; replace it with --force")
  end
  local beside = path:match "^.*/" or ""
  local folder = files.written(path, core.make_folder(beside .. "blasbench-log."))
  if folder:find("%i", 1, true) then
    os.remove(folder)
    core.usage_error "cuBLAS would replace the %i in the log's folder; choose another"
  end
  local variables = values.merge(core.environment(), {
    CUBLASLT_LOG_LEVEL = "2",
    CUBLASLT_LOG_FILE = folder .. "/lt.%i",
    CUBLAS_LOGINFO_DBG = "1",
    CUBLAS_LOGDEST_DBG = folder .. "/classic.%i",
  })
  variables.CUBLASLT_LOG_MASK = nil
  io.stdout:flush()
  local process <close> = core.spawn(command, values.assignments(variables))
  local status = process:wait()
  local joined, bytes = pcall(join, folder, path, status ~= 126 and status ~= 127)
  if not joined then
    core.runtime_error(("%s; its parts are kept in %s"):format(bytes, folder))
  end
  return status, bytes
end

return trace
