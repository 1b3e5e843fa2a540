std = "lua54"
max_line_length = 100
files["**/*.d.lua"] = { unused_args = false }
