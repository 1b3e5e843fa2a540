-- Gets the program's own help, for the man page and the reference page of the commands.
local text = require "blasbench.util.text"

local program_help = {}

---Matches the section that is in every command's help.
local COMMON_OPTIONS = "\nOptions of every script:\n(.-\n)\n"

---@param program string Its path.
---@param command string It is empty for the program's own help.
---@return string
function program_help.of(program, command)
  -- Some defaults depend on the device. These are a GPU's, on any machine.
  local options = command == "" and "--help" or "--device 0 --help"
  local line = ("%s %s %s"):format(text.shell_command { program }, command, options)
  local pipe = assert(io.popen(line))
  local help = pipe:read "a"
  assert(pipe:close(), "no help for " .. command)
  return help .. "\n"
end

---@param program string
---@return string
function program_help.common_options(program)
  return program_help.of(program, "gemm"):match(COMMON_OPTIONS)
end

---Returns a command's help without the options of every script.
---@param program string
---@param command string
---@return string
function program_help.own_options(program, command)
  return (program_help.of(program, command):gsub(COMMON_OPTIONS, "\n"))
end

return program_help
