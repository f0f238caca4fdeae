// Passes on to the server what a visitor picks inside one of BertViz's frames.
export default function ({ setTriggerValue }) {
  const relay = ({ data, source }) => data?.kattn && source?.parent === window && setTriggerValue("picked", data.kattn);
  addEventListener("message", relay);
  return () => removeEventListener("message", relay);
}
