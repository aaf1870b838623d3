const isTable = (file) => /\.(csv|tsv|xlsx)$/i.test(file.name);

/** Send `files` one by one, each with a row in `list`. The row of one that is refused stays, and says why. */
export async function upload(files, url, list, onDone) {
  list.querySelectorAll(".notice").forEach((row) => row.remove());
  // Labels need their video to be there.
  const rows = [...files].sort((one, other) => isTable(one) - isTable(other)).map((file) => {
    const row = list.appendChild(document.createElement("li"));
    row.append(file.name, Object.assign(document.createElement("progress"), { max: file.size || 1, value: 0 }));
    return [file, row];
  });
  for (const [file, row] of rows) {
    const address = `${url}&${new URLSearchParams({ file: file.name, size: file.size })}`;
    const refusal = (await request("GET", address, file)) ?? (await request("PUT", address, file, row.lastChild));
    if (refusal) Object.assign(row, { className: "notice bad", textContent: refusal });
    else row.remove();
    await onDone();
  }
}

/** Nothing, or the reason for a refusal. `fetch` would not tell how far an upload has got. */
function request(method, address, file, progress) {
  return new Promise((resolve) => {
    const asking = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    asking.upload.onprogress = ({ loaded }) => (progress.value = loaded);
    asking.onloadend = () => {
      const isTaken = asking.status >= 200 && asking.status < 300;
      resolve(isTaken ? undefined : (asking.response?.detail ?? `${file.name} did not get through. Add it again.`));
    };
    asking.open(method, address);
    asking.send(method === "PUT" ? file : null);
  });
}

addEventListener("beforeunload", (event) => document.querySelector(".uploads progress") && event.preventDefault());
