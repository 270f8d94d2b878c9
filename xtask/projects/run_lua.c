/* Runs the Lua script that the first argument names, with the second as its argument. */
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
    lua_State *lua = luaL_newstate();
    if (argc != 3 || !lua)
        return 2;
    luaL_openlibs(lua);
    int status = luaL_loadfile(lua, argv[1]);
    if (status == LUA_OK) {
        lua_pushstring(lua, argv[2]);
        status = lua_pcall(lua, 1, 0, 0);
    }
    if (status != LUA_OK)
        fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return status;
}
