for (const name of ['a', 'b', 'c']) require('fs').readFile(__filename, () => console.log(name));
