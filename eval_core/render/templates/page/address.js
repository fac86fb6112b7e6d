// All that the reader has chosen is in the address, so that a link, a reload and Back lead to the same view.
// The list has show, capability, tag, q, open and n. A case adds case, trial and with.

const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressWith(changes) {
  const entries = Object.entries({ ...chosen(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

const caseAddress = (name) => addressWith({ case: name, trial: "", with: "" });

// An address that ends in a bare # would scroll to the top.
const navigable = (address) => (address === "#" ? "#show=all" : address);
const go = (changes) => location.assign(navigable(addressWith(changes)));
// For what is not worth a step of Back.
const amend = (changes) => location.replace(navigable(addressWith(changes)));
