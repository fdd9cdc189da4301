#!/bin/sh
# An MCP server on stdio that answers from the files in its directory. To NAME, which is a method's last word or a
# tool, it runs NAME.sh if there is one, and then answers with NAME.json.
echo "$$" >>starts
while IFS= read -r line; do
    printf '%s\n' "$line" >>heard
    case $line in
    *'"method":"notifications/'*) continue ;;
    *'"method":"tools/call"'*)
        name=${line%%,\"arguments\":*}
        name=${name##*\"name\":\"}
        ;;
    *'"method":"tools/list"'*) name=list ;;
    *'"method":"server/discover"'*) name=discover ;;
    *'"method":"initialize"'*) name=initialize ;;
    *) continue ;;
    esac
    id=${line#*\"id\":}
    name=${name%%\"*}
    # shellcheck source=/dev/null
    if [ -f "$name.sh" ]; then . "./$name.sh"; fi
    printf '{"jsonrpc":"2.0","id":%s,' "${id%%,*}"
    cat "./$name.json"
    echo '}'
done
